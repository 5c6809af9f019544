for name in tests/*_test.sh; do sh -e "$name" || exit 1; done
