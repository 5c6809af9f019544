two() { echo 0; }
one() { echo 1; }
