import { unpack } from "../../reports/web/unpack.js";

/** The line to the server. It keeps `findings` and `state` up to date, taking one request at a time. */
export class Connection {
  findings = null;
  state = null;
  #revision = -1;
  #last = Promise.resolve();

  polygons() {
    return this.#request("polygons");
  }

  /** Ask what has changed or, with a body, make a change. Resolves to whether the findings changed. */
  exchange(action, body) {
    const reply = this.#last.then(async () => this.#absorb(await this.#request(`${action}?since=${this.#revision}`, body)));
    this.#last = reply.catch(() => {});
    return reply;
  }

  async #request(path, body) {
    const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(path, body && post).catch(() => {
      throw new Error("The review has stopped. Run the same command again to go on from your last decision.");
    });
    const reply = await response.json();
    if (!response.ok) throw new Error(reply.problem);
    return unpack(reply);
  }

  #absorb({ revision, state, findings, polygons }) {
    this.#revision = revision;
    this.state = state;
    if (!findings) return false;
    if (polygons) {
      for (const [name, values] of Object.entries(findings.columns)) {
        polygons.forEach((polygon, place) => (this.findings.columns[name][polygon] = values[place]));
      }
    } else {
      this.findings = Object.assign(this.findings ?? {}, findings);
    }
    return true;
  }
}
