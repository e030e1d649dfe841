import type { ByteSink } from "../../core/backend.ts";
import { closeQuietly, fs, isShortage, openEnds } from "../system/builtins.ts";
import { lateReader, type ReadFrom } from "./late-reader.ts";
import type { PipeSupply } from "./pipe-supply.ts";
import { openEach, type OpenPipes, type Pipe, type StdioName } from "./real-pipes.ts";

/** The pipes of Linux, which come from the supply's slots. */
export function anonymousPipes(supply: PipeSupply, readFrom: ReadFrom, writeTo: (fd: number) => ByteSink): OpenPipes {
  /** Each end is opened apart, so the host's can be non-blocking while the child's blocks as it expects. */
  function open(name: StdioName, slot: number): Pipe {
    const { O_RDONLY, O_WRONLY, O_NONBLOCK } = fs.constants;
    const isInput = name === "stdin";
    const flags = [O_RDONLY | (isInput ? 0 : O_NONBLOCK), O_WRONLY | (isInput ? O_NONBLOCK : 0)] as const;
    const [read, write] = supply.makingRoom(() => openEnds(`/proc/${process.pid}/fd/${slot}`, ...flags));
    return isInput ? { name, childEnd: read, attach: () => writeTo(write), discard: () => closeQuietly(write) } : {
      name,
      childEnd: write,
      attach: (exited) => lateReader(read, exited, readFrom),
      discard: () => closeQuietly(read),
    };
  }

  function openSlots(names: readonly StdioName[], slots: number[] | null): Pipe[] {
    if (!slots) return [];
    try {
      return openEach(names, (name) => {
        const pipe = open(name, slots[0] as number);
        closeQuietly(slots.shift() as number);
        return pipe;
      });
    } catch (error) {
      slots.forEach(closeQuietly);
      if (isShortage(error)) throw error;
      // The host has changed its user or lost /proc since the slots were made.
      return [];
    }
  }

  return (names) => {
    const slots = names.length > 0 ? supply.take(names.length) : null;
    return slots instanceof Promise ? slots.then((late) => openSlots(names, late)) : openSlots(names, slots);
  };
}
