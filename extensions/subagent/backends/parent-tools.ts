/** The descriptions of the two tools through which a child reaches its parent, on whichever backend. */
export const PARENT_TOOLS = {
  ask_parent:
    "Ask the agent that gave you the task one question, and wait for its answer. Only for what you cannot find out or decide.",
  message_parent:
    "Leave a short progress note for the agent that gave you the task. There is no reply, and it is not your answer.",
} as const;

export const NOTE_RECEIVED = "Noted. Carry on.";

/** The prefix also keeps a leading `/` from being read as a command. */
export function fromParent(message: string): string {
  return `Message from the agent that gave you the task:\n${message}`;
}

export const UNANSWERED = "Nobody can answer. Use your best judgment, and say what you assumed.";
