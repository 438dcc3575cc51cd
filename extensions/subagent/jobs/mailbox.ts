export type Steer = (message: string) => boolean;

/** The messages on their way to one job's child, and the question that the child is waiting on. */
export class Mailbox {
  /** Set once the child has had its last turn. */
  isClosed = false;
  unread: string[] = [];
  private steer: Steer | undefined;
  private reply: ((answer: string) => void) | undefined;
  private lastQuestion: Promise<unknown> = Promise.resolve();

  get hasUnread(): boolean {
    return this.unread.length > 0;
  }

  isUnread(text: string): boolean {
    return this.unread.includes(text);
  }

  /** Questions asked side by side take turns. `put` is called when this one's turn has come. */
  ask(put: () => void): Promise<string> {
    const answered = this.lastQuestion.then(() => {
      const { promise, resolve } = Promise.withResolvers<string>();
      this.reply = resolve;
      put();
      return promise;
    });
    this.lastQuestion = answered;
    return answered;
  }

  answer(text: string): void {
    this.reply?.(text);
  }

  /** False when the child cannot take a message now. */
  trySteering(text: string): boolean {
    return this.steer?.(text) ?? false;
  }

  hold(text: string): void {
    this.unread.push(text);
  }

  /** From now on messages go to `steer`, starting with those that were held. */
  steerWith(steer: Steer | undefined): void {
    this.steer = steer;
    for (const text of this.takeUnread()) if (!this.trySteering(text)) this.hold(text);
  }

  takeUnread(): string[] {
    const { unread } = this;
    this.unread = [];
    return unread;
  }
}
