// Requests to the server. They never throw: a result is `{ content }`, or `{ problem }` in words for the page,
// with the `status` if there was an answer.

export const OUT_OF_REACH = "The server is out of reach";

export async function request(path, method = "GET", body = undefined) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(path, { method, cache: "no-cache", ...json });
    if (response.status === 204) return {};
    const type = response.headers.get("Content-Type") ?? "", { ok, status } = response;
    // A static host may label a file wrongly.
    const isJson = type.startsWith("application/json") || (ok && path.endsWith(".json"));
    const content = await (isJson ? response.json() : ok ? response.blob() : response.text());
    if (ok) return { content };
    const detail = type.startsWith("text/html") ? `the host answered ${status}.` : (content.detail ?? content);
    return { status, problem: Array.isArray(detail) ? detail.map(({ msg }) => msg).join(". ") : detail };
  } catch (error) {
    return { problem: error instanceof SyntaxError ? "the host's answer is not JSON." : `${OUT_OF_REACH}.` };
  }
}

// Waits for the server for as long as it takes, and tells each problem meanwhile.
export async function insist(path, tell = () => {}) {
  for (;;) {
    const { content, problem } = await request(path);
    if (content) return content;
    tell(problem);
    await new Promise((wake) => setTimeout(wake, 1000));
  }
}
