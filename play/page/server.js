// Requests to the server. They never throw: a result is `{ content }`, or `{ problem }` in words for the page.

export const OUT_OF_REACH = "The server is out of reach";

export async function request(path, method = "GET", body = undefined) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(path, { method, cache: "no-cache", ...json });
    if (response.status === 204) return {};
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    const content = await (isJson ? response.json() : response.ok ? response.blob() : response.text());
    if (response.ok) return { content };
    const detail = content.detail ?? content;
    return { problem: Array.isArray(detail) ? detail.map(({ msg }) => msg).join(". ") : detail };
  } catch {
    return { problem: `${OUT_OF_REACH}.` };
  }
}

// Waits for the server for as long as it takes.
export async function insist(path) {
  for (;;) {
    const { content } = await request(path);
    if (content) return content;
    await new Promise((wake) => setTimeout(wake, 1000));
  }
}
