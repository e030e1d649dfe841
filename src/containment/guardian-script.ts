import { FIND } from "./guardian-search.ts";
import { DISCARD_PIPE } from "./pipes.ts";

/**
 * The guardian: a POSIX shell script that is told of each change to a run, and stops the live runs when its input
 * ends, which is when the host is gone. On SIGUSR1 it pauses them for as long as the host is suspended. SIGUSR2 tells
 * it of a Ctrl-C.
 *
 * Its arguments are the host's pid, the start of every mark, the folder of its named pipes or nothing, `/proc` or
 * nothing, the `ps` that lists environments, and the host's own output pipes. A line of input is
 * `<slot> <end of the mark> <killDelay in centiseconds> <reach> <pid> </names/to/spare/>`, or a slot alone for a run
 * that is over, or `modes <terminal> <its modes>`. The letters of `reach` are: g, the pid's group; p, the pid itself; i, interactive; t, the whole tree.
 *
 * The machine may be out of processes or have no writable folder. So the script has no here-document, which some shells
 * make a file, and it can do all of a stop with built-ins. Comments are taken out, to keep `ps` short.
 */
export function guardianScript(): string {
  return [SETUP, FIND, SIGNAL, MAIN].join("").replace(/^ *(#.*)?\n|^ +/gm, "");
}

const SETUP = `: runleash-guardian
trap '' HUP INT QUIT TERM PIPE TSTP USR1 USR2
host=$1 host_mark=$2 pipe_folder=$3 proc=$4 ps_of_all=$5 now=0 last_slot=0 can_fork=1
shift 5
drained=" $* "

# Sets the variables of the run in $slot. It fails if there is none.
load_run() {
  eval "set -- \\$run_$slot; spare=\\$spare_$slot"
  mark=$host_mark$1 delay=$2 reach=$3 leader=$4
  [ $# = 4 ]
}

read_file() {
  text= line=
  while IFS= read -r line; do text=$text$line; done <"$1"
  text=$text$line
}

# The /proc of another pid namespace has other numbers.
if [ -n "$proc" ] && [ /proc/self -ef /proc/$$ ]; then
  has_proc=1
  # Sets the variables of a process. It fails for a zombie, unless only its first thread has ended.
  read_stat() {
    read_file /proc/$1/stat
    name=\${text#*\\(}
    name=\${name%\\)*}
    set -- \${text##*\\) }
    state=$1 parent=$2 group=$3 session=$4 foreground=$6 flags=$7 start=\${20} ignored=\${31}
    [ $# -gt 30 ] && { [ $state != Z ] || [ \${18} -gt 1 ]; }
  }
  read_clock() { read -r now line </proc/uptime; now=\${now%.*}\${now#*.}; }
  is_suspended() { read_stat $host && [ $state = T ]; }
else
  read_stat() { start=0 group=0 ignored=0; kill -0 $1; }
  read_clock() { now=$((now + 2)); }
  is_suspended() { case $(ps -o stat= -p $host) in *T*) ;; *) false;; esac; }
fi
`;

const SIGNAL = `
# Reads the pipes that only the host read, so that a clean-up handler that logs does not die of SIGPIPE. Without a
# fork, the first few are only held open.
drain_pipes() {
  [ -z "$pipe_folder" ] || [ -n "$has_asked" ] || [ -z "$can_fork" ] || for pipe in "$pipe_folder"/open-*; do
    ${DISCARD_PIPE}
  done
  [ -n "$undrained" ] || return
  files= written=
  for pid in $undrained; do files="$files /proc/$pid/fd/*"; done
  if [ -z "$can_fork" ]; then
    for file in $files; do
      case $file in */[12]) [ -p $file ] && [ \${held:=2} -lt 9 ] && eval "command exec $((held += 1))<$file";; esac
    done
  else
    listing=$(ls -l $files | grep ' -> pipe:')
    set -f
    IFS='
'
    for row in $listing; do
      file=\${row#* /proc/}
      case $row in lr*) drained="$drained \${row##* } ";; */fd/[12]\\ *) written="$written \${file%% *}=\${row##* }";; esac
    done
    unset IFS
    for pipe in $written; do
      case $drained in *" \${pipe#*=} "*) continue;; esac
      drained="$drained \${pipe#*=} "
      pipe=/proc/\${pipe%=*}
      ${DISCARD_PIPE}
    done
    set +f
  fi
  undrained=
}

# Sends each member the signal that is due, and forgets those that are gone.
signal_members() {
  read_clock
  # The delay counts from when all have been found.
  [ -z "$has_asked" ] || : \${began:=$now}
  set -- $members
  members= asked=
  for member; do
    IFS=:
    set -- $member
    unset IFS
    pid=$1 slot=$3 is_due=$4
    read_stat $pid && [ $start = $2 ] || { unset slot_of_\${pid#-} seen_\${pid#-}; continue; }
    load_run
    waited=$((\${began:+now - began + 1} - 1)) since_interrupt=$((2 * delay))
    case $reach:$interrupted_at in *i*:?*) since_interrupt=$((now - interrupted_at));; esac
    # After Ctrl-C, a process that got SIGINT has the delay to itself first.
    [ $since_interrupt -lt $delay ] && [ $group = $host_group ] && { [ $pid = $leader ] || [ $((ignored & 2)) = 0 ]; } ||
      [ $is_due = 0 ] || { kill -TERM $pid; asked="$pid $asked" is_due=0; }
    if [ $waited -ge $delay ] && [ $since_interrupt -ge $((2 * delay)) ]; then
      case $reach$spare:$group in g*[t-]:$leader) kill -KILL -$leader;; esac
      kill -KILL $pid
      [ $waited -lt $((2 * delay + 500)) ] || continue
    fi
    members="$members $pid:$start:$slot:$is_due"
  done
  for pid in $asked; do kill -CONT $pid; done
  has_asked=1
}

freeze_groups() {
  for slot in $slots; do
    load_run
    case $reach$spare in g*[t-]) [ $leader -gt 1 ] && kill -STOP -$leader;; esac
  done
}

# A child in raw mode may not live to undo it. A shell that has taken the foreground may have set modes of its own,
# but never wholly raw ones.
restore_modes() {
  [ -n "$is_interactive" ] && [ -n "$modes" ] && [ -n "$can_fork" ] && read_stat $host_session || return
  case $foreground:$(stty -a <$terminal) in $host_group:*|*-opost*-isig*) stty $modes <$terminal;; esac
}

stop_runs() {
  [ -n "$has_asked" ] || { find_children; restore_modes; }
  # Only by now is it certain that word of a Ctrl-C has come.
  [ -z "$is_interactive" ] || [ -z "$can_fork" ] || sleep 0.02
  # One empty scan proves little, since a process may fork and exit during it.
  while drain_pipes; signal_members; scan; [ -n "$members" ] || [ $((empty_scans += 1)) -lt 3 ]; do
    [ -z "$can_fork" ] || sleep 0.02
  done
}

# A child that Ctrl-Z has caught between vfork and exec holds a thread of the host, which then never stops wholly.
continue_forks() {
  for file in /proc/$host/task/*/children; do
    read_file $file
    for pid in $text; do read_stat $pid && [ $((flags & 64)) != 0 ] && kill -CONT $pid; done
  done
}

# Children are continued before their parents, which then never see them stopped.
pause_runs() {
  [ -z "$has_proc" ] || continue_forks
  list_runs || return
  until is_suspended; do [ $((tries += 1)) -le 25 ] && sleep 0.02 || return; done
  trap 'for pid in $frozen; do kill -CONT $pid; done' EXIT
  [ -n "$has_proc" ] || freeze_groups
  find_children
  scan
  while is_suspended; do sleep 0.1; done
}
`;

const MAIN = `
list_runs() {
  slot=-1 slots=
  while [ $((slot += 1)) -le $last_slot ]; do
    load_run && slots="$slots $slot"
    case $reach in *i*) is_interactive=1;; esac
  done
  [ -n "$slots" ]
}

remove_pipes() { [ -z "$pipe_folder" ] || exec rm -rf "$pipe_folder"; }

# A trap makes read fail, as the end of the input does.
trap 'was_trapped=1; (pause_runs; exit)' USR1
trap 'was_trapped=1; read_clock; interrupted_at=$now' USR2
while was_trapped=; read -r slot mark delay reach leader spare || [ -n "$was_trapped" ]; do
  case $slot in '') continue;; modes) terminal=$mark modes=$delay; continue;; esac
  eval "run_$slot=\\"\\$mark \\$delay \\$reach \\$leader\\" spare_$slot=\\$spare"
  [ $slot -le $last_slot ] || last_slot=$slot
  # No sooner, since reading a file replaces stdin for a moment, and the host may still be opening that through /proc.
  [ -z "$host_start" ] || continue
  host_start=0 host_group=0
  read_stat $host && host_start=$start host_group=$group host_session=$session
done
trap '' USR1
list_runs || { remove_pipes; exit 0; }
freeze_groups
# A shell that cannot fork exits.
trap 'can_fork=; set +f; stop_runs; remove_pipes' EXIT
stop_runs
trap - EXIT
remove_pipes
`;
