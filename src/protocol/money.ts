/** An amount in units of 1e-10 USD. A `number` of these units would lose precision above $900,719. */
export type Money = bigint

export const UNITS_PER_USD = 1e10

/** The highest `max_cost_usd` of a key. */
export const MAX_KEY_COST_USD = 1e9

/** Rounds the finite amount `usd` to the nearest unit. */
export const toMoney = (usd: number): Money => BigInt(Math.round(usd * UNITS_PER_USD))

export const toUsd = (money: Money): number => Number(money) / UNITS_PER_USD
