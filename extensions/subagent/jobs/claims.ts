/** Counts those who currently lay claim to something. */
export class Claims {
  private readonly open = new Set<symbol>();

  get any(): boolean {
    return this.open.size > 0;
  }

  /** Returns the function that releases the claim. */
  take(): () => void {
    const claim = Symbol();
    this.open.add(claim);
    return () => {
      this.open.delete(claim);
    };
  }
}
