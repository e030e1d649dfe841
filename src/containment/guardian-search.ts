import { MARKER } from "../core/plan/environment.ts";

/**
 * The part of the guardian's script that finds each run's processes. `$members` lists them as
 * `<pid>:<start time>:<slot>:<1 until it has had SIGTERM>`. Variables with a pid or a mark in their name are maps.
 */
export const FIND: string = `
# Whether $pid, a process above it or the leader of its session has one of the run's names to spare.
is_spared() {
  [ -n "$spare" ] && read_stat $pid || return
  for above in $pid $session; do
    while [ $above != $leader ] && [ $above != $host ] && read_stat $above && [ $start -ge $host_start ]; do
      program=
      [ -z "$can_fork" ] || program=$(readlink /proc/$above/exe)
      for word in "$name" "\${name%%[ :]*}" "\${program##*/}"; do case $spare in */"$word"/*) return 0;; esac; done
      above=$parent
    done
  done
  false
}

# Adds a process and its descendants to the run in $slot. With $2 = 1 they are frozen, so that they cannot fork or
# write meanwhile, and are due a SIGTERM. The host's own group is left to the terminal.
add_members() {
  queue=$1 is_due=$2
  while [ -n "$queue" ]; do
    set -- $queue
    queue=
    for pid; do
      eval "[ -z \\"\\$slot_of_$pid\\" ]" && [ $pid -gt 1 ] || continue
      ! is_spared || { undrained="$undrained $pid"; continue; }
      read_stat $pid || continue
      eval "slot_of_$pid=$slot seen_$pid=1"
      members="$members $pid:$start:$slot:$is_due"
      if [ $is_due = 1 ]; then
        undrained="$undrained $pid"
        [ $group = $host_group ] || [ $state = T ] || { kill -STOP $pid; frozen="$pid $frozen"; }
      fi
      case $reach in *t*) ;; *) continue;; esac
      [ $pid != $session ] || eval "slot_of_session_$pid=$slot"
      eval "queue=\\"\\$queue \\$seen_below_$pid\\""
      for file in /proc/$pid/task/*/children; do read_file $file; queue="$queue $text"; done
    done
  done
}

# Starts from each run's child, which takes no time however many processes the machine has.
find_children() {
  for slot in $slots; do
    load_run
    case $leader:$reach$spare in 0:*t) eval "slot_of_mark_$mark=$slot lacks_pid=1";; esac
    [ $leader -gt 1 ] || continue
    if [ -z "$has_proc" ]; then
      case $reach$spare in g*[t-]) pid=-$leader frozen="-$leader $frozen";; *p*[t-]*) pid=$leader;; *) continue;; esac
      members="$members $pid:0:$slot:1"
      continue
    fi
    case $reach in g*) eval "slot_of_group_$leader=$slot";; esac
    case $reach in g*t) eval "slot_of_session_$leader=$slot";; esac
    case $reach in *p*) add_members $leader 1;; esac
  done
  [ -e /proc/$$/task/$$/children ] || scan
  [ -n "$has_proc" ] || [ -z "$lacks_pid" ] || [ -z "$can_fork" ] || find_marks_in_ps
}

# The host may have died before it could tell a child's pid.
find_marks_in_ps() {
  set -- $($ps_of_all -o pid= -o pgid= -o command= |
    sed -nE "s/^ *([0-9]+) +([0-9]+) .* ${MARKER}=[0-9,]*(\${host_mark}[0-9]{8}).*/\\1:\\2:\\3/p")
  for row; do
    pid=\${row%%:*} group=\${row#*:}
    group=\${group%:*}
    eval "slot=\\$slot_of_mark_\${row##*:}"
    [ -n "$slot" ] && [ $pid -gt 1 ] || continue
    # A group with a marked leader is signalled whole. Any other process may be about to begin one.
    case " $* " in *" $group:"*) [ $pid = $group ] || continue;; *) members="$members $pid:0:$slot:1";; esac
    members="$members -$pid:0:$slot:1"
  done
}

# Sets $slot to the run whose mark $pid has in its limits or its environment.
find_mark() {
  for file in /proc/$pid/limits /proc/$pid/environ; do
    case $marked in all|*$file*) read_file $file;; *) continue;; esac
    case $text in *$host_mark*) ;; *) continue;; esac
    for slot in $slots; do
      load_run
      case $reach:$text in *t:*$mark*) return 0;; esac
    done
  done
  slot=
}

# Looks at each process that is new since the last scan.
scan() {
  [ -n "$has_proc" ] || return
  set -- /proc/[0-9]*
  # A shell reads a byte at a time, so grep picks the files that are worth it.
  [ -z "$has_scanned" ] && [ -n "$can_fork" ] &&
    marked=$(grep -lasF $host_mark /proc/[0-9]*/limits /proc/[0-9]*/environ; [ $? -le 2 ]) || marked=all
  for folder; do
    pid=\${folder#/proc/}
    eval "[ -z \\"\\$seen_$pid\\" ]" || continue
    if read_stat $pid && [ $start -ge $host_start ]; then
      # The number of a group or session of ours has gone to a new process.
      [ -z "$has_scanned" ] || unset slot_of_group_$pid slot_of_session_$pid
      eval "seen_below_$parent=\\"\\$seen_below_$parent $pid\\" seen_below_$session=\\"\\$seen_below_$session $pid\\""
      eval "parent_slot=\\$slot_of_$parent slot=\\\${slot_of_group_$group:-\\$slot_of_session_$session}"
      # What a clean-up handler starts is left to do its work.
      is_due=1
      [ -z "$parent_slot" ] || [ -z "$has_asked" ] || [ $state = T ] || is_due=0
      [ -n "$slot" ] || { slot=$parent_slot; load_run; case $reach in *t) ;; *) find_mark;; esac; }
      [ -z "$slot" ] || { load_run; add_members $pid $is_due; }
    fi
    eval "seen_\${folder#/proc/}=1"
  done
  has_scanned=1
}
`;
