two() { echo 2; }
one() { echo 1; }
two() { echo 0; }
