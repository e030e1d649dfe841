/** One word for a POSIX shell. */
export function quotePosix(word: string, isProgram: boolean = false): string {
  // In first place, NAME=value is an assignment and `if` is a keyword.
  const special = isProgram &&
    /[=%]|^(if|then|elif|else|fi|case|esac|for|select|while|until|do|done|in|time|function|coproc)$/.test(word);
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) && !special ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export function joinPosix(argv: readonly string[]): string {
  return argv.map((word, index) => quotePosix(word, index === 0)).join(" ");
}

/** A string literal for PowerShell, which takes typographic quotes for plain ones. */
export function quotePowerShell(word: string): string {
  return `'${word.replace(/['\u2018-\u201b]/g, "$&$&")}'`;
}

export function joinPowerShell(argv: readonly string[]): string {
  return ["&", ...argv.map(quotePowerShell)].join(" ");
}

/** One argument as the Microsoft C runtime reads it from a command line. */
export function quoteWindowsArgument(word: string, always: boolean = false): string {
  if (!always && /^[^\s"]+$/.test(word)) return word;
  // Backslashes are literal unless a quote follows them, and the closing quote is one.
  const escaped = word.replace(/\\+|"/g, (run, at: number) => {
    if (run === '"') return '\\"';
    return (word[at + run.length] ?? '"') === '"' ? run + run : run;
  });
  return `"${escaped}"`;
}

/** A command line for `cmd.exe`, which is the shell of `shell: true` on Windows. */
export function joinCmd(argv: readonly string[]): string {
  return argv.map((word, index) => {
    if (/[\r\n]/.test(word)) throw new TypeError("cmd.exe cannot take an argument with a line break");
    if (/^[\w@+:./\\-]+$/.test(word)) return word;
    // The program's name needs real quotes, inside which a caret is literal; so a percent sign steps out of them.
    if (index === 0) return `"${word.replaceAll('"', "").replaceAll("%", '"^%"')}"`;
    return quoteWindowsArgument(word, true).replace(/[()%!^"<>&|]/g, "^$&");
  }).join(" ");
}
