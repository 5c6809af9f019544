# bash reads this before a script. Versions before 4.1 know no BASH_XTRACEFD, and trace to stderr, which is read too.
exec 97>>"$RALPH_CHECK_TRACE"
BASH_XTRACEFD=97
PS4='+ '
# A launcher in another language may have started this script, and then nothing else names it.
printf '+ source %q\n' "$0" >&97

# With nullglob, a pattern that matches nothing would never be seen.
shopt() {
  case "$*" in
    "-s nullglob") ;;
    *) builtin shopt "$@" ;;
  esac
}
set -x
