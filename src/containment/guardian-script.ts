/**
 * The guardian: a POSIX shell script that is told of each change to a run, and stops the live runs when its input
 * ends, which is when the host is gone. A line is `<name> <killDelay in seconds> <reach> <pid>`, or a name alone
 * for a run that is over. The letters of `reach` are: g, the pid's group; p, the pid itself; t, the whole tree.
 * Its arguments are the start of every mark, and the host's own output pipes. Comments are taken out, to keep `ps`
 * readable.
 */
export function guardianScript(): string {
  return SCRIPT.replace(/^ *(#.*)?\n|^ +/gm, "");
}

const SCRIPT = `: runleash-guardian
trap '' HUP INT QUIT TERM PIPE TSTP
while read -r run entry; do
  if [ -n "$entry" ]; then eval "run_$run=\\$entry"; else unset "run_$run"; fi
done
runs=$(set | while IFS== read -r name rest; do case $name in (run_*) echo "\${name#run_}";; esac; done)
[ -n "$runs" ] || exit 0
host=$1
shift
spared=" $* "
# The /proc of another pid namespace has other numbers.
if [ /proc/self -ef /proc/$$ ]; then has_proc=1; else has_proc=; fi

# Sets $members to the live processes of the runs, and $apart to those of them outside the runs' groups.
survey() {
  live=' '
  for group in $groups; do kill -0 "-$group" && live="$live$group "; done
  groups=$live members= apart=
  if [ -z "$has_proc" ] || ! table=$(grep -as '' /proc/$$/stat /proc/[0-9]*/stat; [ $? -le 2 ]); then
    for pid in $pids; do
      case $groups in *" $pid "*) ;; *) kill -0 "$pid" && apart="$apart $pid";; esac
    done
    pids=$apart members="$apart$groups"
    return
  fi
  [ -n "$marks" ] && for file in $(grep -lasF $marks /proc/[0-9]*/environ); do
    file=\${file#/proc/}
    pids="$pids \${file%/*} "
  done
  found=' ' live=' ' grew=1
  while [ -n "$grew" ]; do
    grew=
    while IFS= read -r row; do
      pid=\${row#/proc/}; pid=\${pid%%/*}
      case $found in *" $pid "*) continue;; esac
      set -f; set -- \${row##*) }; set +f
      [ $# -ge 20 ] && [ "$1" != Z ] && [ "$pid" -gt 1 ] || continue
      # Ours by pid, by pid and start time, by group, or in a tree by session or parent.
      case "$pids $known" in *" $pid "*|*" $pid:\${20} "*) ;; *)
        case $groups in *" $3 "*) ;; *)
          [ -n "$tree" ] || continue
          case $sessions in *" $4 "*) ;; *) case $found in *" $2 "*) ;; *) continue;; esac;; esac;;
        esac;;
      esac
      found="$found$pid " known="$known $pid:\${20} " grew=$tree
      case $groups in *" $3 "*) ;; *) apart="$apart $pid";; esac
      [ "$pid" = "$4" ] && sessions="$sessions $4 "
      case $sessions in *" $4 "*) live="$live$4 ";; esac
    done <<TABLE
$table
TABLE
  done
  # A pid or session that was seen gone may be someone else's next time.
  members=$found pids= sessions=$live
}

send() {
  for group in $groups; do kill "-$1" "-$group"; done
  for pid in $apart; do kill "-$1" "$pid"; done
}

# Reads the pipes that only the host read, so that a clean-up handler that logs does not die of SIGPIPE.
drain() {
  folders=
  for pid in $members; do folders="$folders /proc/$pid/fd/*"; done
  pipes=$(ls -l $folders | grep ' -> pipe:')
  taken=$spared written=
  while IFS= read -r row; do
    case $row in lr*) taken="$taken \${row##* } ";; */fd/[12]\\ *) row=\${row#* /proc/}; written="$written \${row%% *}=\${row##* }";; esac
  done <<PIPES
$pipes
PIPES
  set -f
  for pipe in $written; do
    case $taken in *" \${pipe#*=} "*) continue;; esac
    taken="$taken \${pipe#*=} "
    { cat <&3 >/dev/null & helpers="$helpers $!"; } 3<"/proc/\${pipe%=*}"
  done
  set +f
}

is_empty() { set -- $members; [ $# = 0 ]; }

# Stops all runs that have this delay, and are trees or are not, with one scan for all of them.
stop() {
  groups=' ' pids=' ' sessions=' ' known= marks= helpers= tree=
  for run in $runs; do
    eval "set -- $1 \\$run_$run"
    case $3 in *t*) kind=$2:t;; *) kind=$2:;; esac
    [ "$kind" = "$1" ] || continue
    case $3 in *t*) tree=1 marks="$marks -e $host\${run}_";; esac
    [ "$4" -gt 1 ] || continue
    case $3 in *g*) groups="$groups$4 " sessions="$sessions$4 ";; esac
    case $3 in *p*) pids="$pids$4 ";; esac
  done
  survey
  is_empty && return
  [ -n "$has_proc" ] && drain
  send TERM
  send CONT
  sleep "\${1%:*}" & timer=$!
  while sleep 0.02; survey; ! is_empty && kill -0 $timer; do :; done
  kill -0 $timer && kill -KILL $timer
  tries=0
  while ! is_empty && [ $((tries += 1)) -le 100 ]; do send KILL; sleep 0.02; survey; done
  [ -z "$helpers" ] || kill -KILL $helpers
}

kinds=' '
for run in $runs; do
  eval "set -- \\$run_$run"
  case $2 in *t*) kind=$1:t;; *) kind=$1:;; esac
  case $kinds in *" $kind "*) ;; *) kinds="$kinds$kind "; stop "$kind" & ;; esac
done
wait
`;
