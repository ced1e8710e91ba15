interface Write<Value> {
  value: Value
  startTick: number
  endTick: number
  acknowledged: boolean
}

/** A register with concurrent writers. The outcome of a write may be unknown. */
export class Register<Value> {
  #tick = 0
  readonly #writes: Write<Value>[]

  constructor(initialValue: Value) {
    this.#writes = [{ value: initialValue, startTick: 0, endTick: 0, acknowledged: true }]
  }

  async write(value: Value, performWrite: () => Promise<'acknowledged' | 'refused' | 'unknown'>): Promise<void> {
    const write = { value, startTick: ++this.#tick, endTick: Number.POSITIVE_INFINITY, acknowledged: false }
    this.#writes.push(write)
    const outcome = await performWrite()
    Object.assign(write, { endTick: ++this.#tick, acknowledged: outcome === 'acknowledged' })
    if (outcome === 'refused') this.#writes.splice(this.#writes.indexOf(write), 1)
  }

  /**
   * Call when a read starts. Call the returned function after the read ends to get every value that it may have seen.
   */
  beginRead(): () => Value[] {
    const acknowledgedWrites = this.#writes.filter(({ acknowledged }) => acknowledged)
    return () =>
      this.#writes
        .filter((write) => !acknowledgedWrites.some(({ startTick }) => startTick > write.endTick))
        .map(({ value }) => value)
  }
}
