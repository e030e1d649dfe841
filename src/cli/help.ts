export const VERSION = "0.1.0";

export const HELP = `Run a command under supervision: it comes back, and leaves nothing running.

Usage: runleash [options] -- command [arguments]
       runleash server [options] -- command [arguments]     (see runleash server --help)
       runleash group [options] LINE...                     (see runleash group --help)

  --timeout TIME        Stop it after this long: 30, 1.5s, 2min. A bare number is seconds
  --idle-timeout TIME   Stop it after this long without output
  --kill-delay TIME     The wait between SIGTERM and SIGKILL (default 5s)
  --output-limit SIZE   Bytes for each stream: 4096, 8MiB (default: none; 64MiB with --json)
  --overflow MODE       Past the limit: kill (default), or keep the head, the tail or both ends
  --measure             Print the time, memory and processes that its whole tree used. So does each limit below
  --cpu-limit TIME      Stop it when its tree has used this much CPU time
  --memory-limit SIZE   Stop it when its tree holds this much memory: 256MiB
  --process-limit N     Stop it when it has more processes than this
  --cwd DIR             The working directory
  --env NAME=VALUE      Set a variable; may be repeated
  --clean-env           Inherit no variable, not even PATH
  --stdin TEXT          Its input, with \\n, \\t and \\\\ as escapes (default: our own stdin)
  --encoding LABEL      The encoding of its output, for --json (default utf-8)
  --shell               Run the words as one line of the shell
  --terminal            Give it a terminal of its own, and pass keys and resizes on
  --terminal-size CxR   The same, with a fixed size such as 120x40 (default: that of ours, or 80x24)
  --leftovers MODE      Its background jobs, once it exits: stop (default), stop-all (daemons too) or keep
  --keep-leftovers      The same as --leftovers keep
  --spare NAMES         Never signal these programs; may be repeated, or separated by commas
  --allow NAMES         Run only these programs; may be repeated, or separated by commas
  --block NAMES         Never run these programs
  --trace               Print the command to stderr first, ready to paste
  --json                Print the result as JSON, and nothing else, on stdout
  -h, --help            Print this
  -v, --version         Print the version

Exit code: the command's (128+n for a signal), or 124 timeout, 125 any other limit,
126 not started, 130 cancelled, 2 wrong usage.
`;

export const SERVER_HELP = `Run a server, know when it is up, and leave nothing running.

Usage: runleash server [options] -- command [arguments]

  --wait-healthy          Report the URL once the server answers
  --exit-after-ready      Then stop the server and exit 0
  --then COMMAND          Then run this shell line with SERVER_URL set, stop the server, and exit with its code
  --startup-timeout TIME  How long the server may take (default 60s). A bare number is seconds
  --port PORT             By default it is found in the output or among the server's sockets
  --host HOST             By default, loopback on IPv4 and IPv6
  --path PATH             The path to GET (default /). A status below 500 is healthy
  --protocol NAME         http, https or tcp
  --url URL               The protocol, host, port and path in one
  --cwd DIR               The working directory
  --env NAME=VALUE        Set a variable; may be repeated
  --spare NAMES           Never signal these programs; may be repeated, or separated by commas
  --json                  Print one line of JSON on stdout; all other output goes to stderr
  -h, --help              Print this

Exit code: the server's or that of --then, or 124 never healthy, 126 not started,
130 cancelled, 2 wrong usage.
`;

export const GROUP_HELP = `Run shell lines together, each behind its name, and leave nothing running.

Usage: runleash group [options] LINE...

  --names A,B             A name for each line (default: that of its program or script)
  --restart N             Start a line that fails again, up to N times in a row
  --keep-going            A line that fails does not stop the rest
  --timeout TIME          Stop them all after this long. A bare number is seconds
  --kill-delay TIME       The wait between SIGTERM and SIGKILL (default 5s)
  --then LINE             The lines are servers: once all answer, run this one with <NAME>_URL set, and stop them
  --url NAME=URL          Where one answers, such as db=tcp://localhost:6379 (default: found); may be repeated
  --startup-timeout TIME  How long a server may take (default 60s)
  --cwd DIR               The working directory
  --env NAME=VALUE        Set a variable; may be repeated
  --spare NAMES           Never signal these programs; may be repeated, or separated by commas
  -h, --help              Print this

Exit code: 0, or that of the first line to fail, or 124 timeout or never healthy,
130 cancelled, 2 wrong usage.
`;
