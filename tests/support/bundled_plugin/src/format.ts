export function formatTotal(text: string): string {
  return `合计 😀 ${text}`
}

export function neverCalled(items: string[]): number[] {
  return items.map((item) => item.length)
}
