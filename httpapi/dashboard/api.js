// Talks to the server. Paths are relative, so the page works under any prefix.

const tokenKey = "allot-token";

// The server gives up on the database after 10 seconds by default.
const timeoutMs = 30_000;

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;
export const forgetToken = () => sessionStorage.removeItem(tokenKey);

// A header cannot carry what a paste may bring along, such as a zero-width space.
export const keepToken = (token) => sessionStorage.setItem(tokenKey, token.replace(/[^!-~]/g, ""));

// A RequestError has the reply's HTTP status, or 0 if there was no reply.
class RequestError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// request returns the JSON of a reply, or throws a RequestError.
export async function request(path, { method = "GET", body, headers = {} } = {}) {
  if (hasToken()) headers = { ...headers, Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}` };
  let response;
  try {
    response = await fetch(path, { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(timeoutMs) });
  } catch (error) {
    throw new RequestError(0, error.name === "TimeoutError" ? `the server has not answered in ${timeoutMs / 1000} seconds` : "the server cannot be reached");
  }
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  throw new RequestError(response.status, reply?.detail ?? `a reply with status ${response.status} came from something other than Allot, such as a proxy`);
}

// pathSegment escapes a tag's name so that neither a URL nor a shell gives it any meaning.
export const pathSegment = (name) => encodeURIComponent(name).replace(/[!'()*~]/g, (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`);

// curlLine returns a command that takes one ID of a tag. It never holds the token.
export function curlLine(name) {
  const url = new URL(`v1/ids/${pathSegment(name)}`, location.origin + location.pathname);
  const authorization = hasToken() ? ' -H "Authorization: Bearer $TOKEN"' : "";
  return `curl${authorization} '${url.href.replaceAll("'", "%27")}'`;
}
