/** Requests and responses modelled on the Claude CLI's: tool schemas, and source code with many JSON escapes. */

export const MODEL = 'claude-sonnet-4-6'
export const EVENT_COUNT = 200

const WORDS = (
  'route policy lease value index result error state count buffer client server request reply token snapshot ' +
  'the a of to and is that for with when this file test should must returns each first last new old'
).split(' ')

function createTextGenerator(seed: number) {
  let state = seed >>> 0
  const generateInteger = (count: number): number => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0
    return Math.floor((state / 2 ** 32) * count)
  }
  const generateWord = () => WORDS[generateInteger(WORDS.length)] as string
  const generateWords = (count: number) => Array.from({ length: count }, generateWord).join(' ')
  const generateProse = (sentenceCount: number) =>
    Array.from(
      { length: sentenceCount },
      () => `${generateWords(6 + generateInteger(14))}${['. ', '.\n', ' — `x`. '][generateInteger(3)]}`,
    ).join('')
  const statements = [
    () =>
      `const ${generateWord()} = await ${generateWord()}.${generateWord()}("${generateWords(2)}", ${generateInteger(999)})`,
    () => `if (!${generateWord()}) throw new Error("${generateWords(4)}: \\"${generateWord()}\\"")`,
    () => `return ${generateWord()}.replace(/\\s+(\\w+)\\./g, '${generateWord()}')`,
    () => `// ${generateWords(3 + generateInteger(9))}`,
    () => `${generateWord()}: { "${generateWord()}": ${generateWord()} },`,
    () => '}',
    () => '',
  ]
  const generateCode = (lineCount: number) =>
    Array.from(
      { length: lineCount },
      (_, index) =>
        `${index + 1}→${'\t'.repeat(generateInteger(4))}${statements[generateInteger(statements.length)]?.()}`,
    ).join('\n')
  return { generateInteger, generateWord, generateProse, generateCode }
}

/** Returns a request body of about `sizeBytes`, determined by `seed`. */
export function buildRequestBody(sizeBytes: number, stream: boolean, seed: number): Buffer {
  const { generateInteger, generateWord, generateProse, generateCode } = createTextGenerator(seed)
  const buildTool = (index: number) => ({
    name: `${generateWord()}_${index}`,
    description: generateProse(5 + generateInteger(20)),
    input_schema: {
      type: 'object',
      properties: Object.fromEntries(
        Array.from({ length: 2 + generateInteger(6) }, (_, propertyIndex) => [
          `${generateWord()}_${propertyIndex}`,
          { type: 'string', description: generateProse(1) },
        ]),
      ),
      required: [],
      additionalProperties: false,
    },
  })
  const buildMessagePair = (index: number) => [
    {
      role: 'assistant',
      content: [
        { type: 'text', text: generateProse(1 + generateInteger(3)) },
        {
          type: 'tool_use',
          id: `toolu_${index}`,
          name: generateWord(),
          input: { file_path: `/src/${generateWord()}/${generateWord()}.ts` },
        },
      ],
    },
    {
      role: 'user',
      content: [
        { type: 'tool_result', tool_use_id: `toolu_${index}`, content: generateCode(5 + generateInteger(120)) },
      ],
    },
  ]
  const isAgent = sizeBytes > 50_000
  const body = {
    model: MODEL,
    max_tokens: 32_000,
    stream,
    system: [{ type: 'text', text: generateProse(isAgent ? 150 : 3), cache_control: { type: 'ephemeral' } }],
    ...(isAgent && { tools: Array.from({ length: 20 }, (_, index) => buildTool(index)) }),
    messages: [{ role: 'user', content: isAgent ? generateProse(3) : generateCode(14) }] as object[],
  }
  for (let size = JSON.stringify(body).length, index = 0; isAgent && size < sizeBytes; index++) {
    const messages = buildMessagePair(index)
    body.messages.push(...messages)
    size += Buffer.byteLength(JSON.stringify(messages))
  }
  return Buffer.from(JSON.stringify(body))
}

const usage = { input_tokens: 1200, cache_read_input_tokens: 300, cache_creation_input_tokens: 50, output_tokens: 340 }
const message = { id: 'msg_bench', type: 'message', role: 'assistant', model: MODEL, stop_sequence: null }

export const RESPONSE_TEXT = createTextGenerator(1).generateProse(5)
export const JSON_RESPONSE = JSON.stringify({
  ...message,
  content: [{ type: 'text', text: RESPONSE_TEXT }],
  stop_reason: 'end_turn',
  usage,
})

const { generateWord } = createTextGenerator(2)
export const DELTA_TEXTS = Array.from(
  { length: EVENT_COUNT - 5 },
  () => ` ${generateWord()} ${generateWord()} ${generateWord()}`,
)
export const EVENTS: readonly string[] = [
  { type: 'message_start', message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } },
  { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
  ...DELTA_TEXTS.map((text) => ({
    type: 'content_block_delta',
    index: 0,
    delta: { type: 'text_delta', text },
  })),
  { type: 'content_block_stop', index: 0 },
  { type: 'message_delta', delta: { stop_reason: 'end_turn', stop_sequence: null }, usage: { output_tokens: 340 } },
  { type: 'message_stop' },
].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
