import type { Receipt } from '../../protocol/mint.ts'
import type { LedgerReader } from './ledger-reader.ts'

/** The read path of the ledger. */
export interface Reports extends Pick<LedgerReader, 'querySpend' | 'countNewRow' | 'updateRollups' | 'close'> {
  /**
   * Resolves to null if the rows of `keyId` cannot be read promptly.
   * @param isLive True if the key is live, or was until this request. It can save a read of the ledger.
   */
  getReceipt(keyId: string, isLive?: boolean): Promise<Receipt | null>
  /** Like `getReceipt`, for the live keys in a view. A long list does not delay the receipts of revokes. */
  listReceipts(keyIds: string[]): Promise<Array<Receipt | null>>
}
