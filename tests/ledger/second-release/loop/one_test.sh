. ./lib.sh; [ "$(one)" = 1 ]
