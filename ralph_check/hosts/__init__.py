"""The programs that run Stop hooks. Code elsewhere reaches one only through `Host` and `StopEvent`."""
