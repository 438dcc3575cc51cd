/** Counts those who currently lay claim to something. */
export class Claims {
  private readonly open = new Set<symbol>();
  private readonly onRelease: (() => void) | undefined;

  constructor(onRelease?: () => void) {
    this.onRelease = onRelease;
  }

  get any(): boolean {
    return this.open.size > 0;
  }

  /** Returns the function that releases the claim. */
  take(): () => void {
    const claim = Symbol();
    this.open.add(claim);
    return () => {
      if (this.open.delete(claim)) this.onRelease?.();
    };
  }
}
