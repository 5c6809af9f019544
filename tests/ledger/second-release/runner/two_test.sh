. ./lib.sh; [ $(two) = 0 ]
