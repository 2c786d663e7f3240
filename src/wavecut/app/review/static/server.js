// Requests to `wavecut review`.

// The server answered, and said no. Any other failure is worth trying again.
export class Refusal extends Error {}

export async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("wavecut review is not running");
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  if (error) throw new (response.status < 500 ? Refusal : Error)(error);
  throw new Error(response.status === 404 ? "this address now shows another folder" : response.statusText);
}

export const folder = await request("/folder");

export const photoPath = (key) => `/folders/${folder.id}/photos/${key}`;

export const windowPath = (key, kind, { top, left, bottom, right }) => `${photoPath(key)}/${kind}/${top},${left},${bottom},${right}`;

export const RETRY_MILLISECONDS = 1000;
