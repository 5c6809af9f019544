from tests.support.languages import provide

__all__ = ["provide"]
