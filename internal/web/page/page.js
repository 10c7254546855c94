// Everything from the node is put on the page as text nodes, never as markup.

const pollMillis = 1000;
const patienceMillis = 6000;
const chartSeconds = 300;
const averagedSeconds = 3;
const shortList = 10;

const byId = (id) => document.getElementById(id);
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });

// Rates by Unix second. The page keeps its own, since a node that dies takes its history with it.
const seconds = new Map();
let view = null;
let heardAt = null;
let showAll = false;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const cell = (...children) => element("td", "", ...children);
const number = (...children) => element("td", "number", ...children);
const code = (text) => element("code", "", text);
const tag = (text) => element("span", "tag", text);
const commandOf = (limiter) => `CL.${limiter.toUpperCase()}`;
const figure = (n) => (n < 10 || n >= 1e6 ? compact.format(Math.round(n * 10) / 10) : whole.format(n));

// What callers were told: a shadow refusal is an admission.
const told = ({ admitted = 0, refused = 0, shadow = 0 }) => ({ admitted: admitted + shadow, refused });

const downNodes = () => view.nodes.filter((node) => node.role === "down").length;
// A node that is down cannot tell what it decided.
const period = () => (downNodes() ? "last minute, nodes that are up" : "last minute");

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

// fill leaves a table alone while text in it is selected, so that a key can be copied.
function fill(id, rows) {
  const table = byId(id);
  const selection = getSelection();
  if (!selection.isCollapsed && table.contains(selection.anchorNode)) return;
  table.tBodies[0].replaceChildren(...rows.map((cells) => element("tr", "", ...cells)));
  table.hidden = rows.length === 0;
  table.nextElementSibling.hidden = rows.length > 0;
}

function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text; // a screen reader announces each change
}

function setHealth(kind, text, alert = "") {
  byId("health").className = `state ${kind}`;
  setText("health", text);
  setText("alert", alert);
  byId("alert").hidden = !alert;
  document.title = `sluice: ${text}`;
}

function remember() {
  const history = view.traffic.history;
  history.forEach((counts, age) => {
    const rates = told(counts);
    const known = seconds.get(view.time - age);
    const settling = age < 2 && !downNodes();
    if (!known || settling || rates.admitted + rates.refused > known.admitted + known.refused) seconds.set(view.time - age, rates);
  });
  for (const second of seconds.keys()) {
    if (second > view.time || second < view.time - chartSeconds) seconds.delete(second);
  }
}

function showHealth() {
  const down = downNodes();
  if (view.problem) setHealth("bad", "Not serving", `This node cannot serve: ${view.problem}.`);
  else if (down) setHealth("warn", `Serving, ${down} of ${view.nodes.length} nodes down`);
  else setHealth("good", "Healthy");
  const durable = view.nodes.length > 1 ? `Cluster of ${view.nodes.length}` : "One durable node";
  setText("about", `${{ raft: durable, memory: "In memory", proxy: "Proxy to Redis" }[view.mode]} · version ${view.version}`);
}

function showFigures() {
  const latest = view.traffic.history.slice(0, averagedSeconds).map(told);
  const mean = (result) => latest.reduce((sum, rates) => sum + rates[result], 0) / Math.max(1, latest.length);
  const admitted = mean("admitted");
  const refused = mean("refused");
  const limit = view.max_memory ? ` of ${size(view.max_memory)}` : "";
  setText("admitted", figure(admitted));
  setText("refused", figure(refused));
  setText("share", admitted + refused ? percent.format(refused / (admitted + refused)) : "–");
  setText("keys", view.mode === "proxy" ? "–" : figure(view.keys));
  setText("memory", view.mode === "proxy" ? "in Redis" : `using ${size(view.data_bytes)}${limit}`);
}

// gridStep is a round number, of which at most four reach the peak.
function gridStep(peak) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, peak / 4)));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => 4 * step >= peak);
}

function showChart() {
  const chart = byId("chart");
  const points = [...seconds].map(([second, rates]) => ({ age: view.time - second, ...rates })).sort((a, b) => a.age - b.age);
  const peak = Math.max(0, ...points.flatMap((point) => [point.admitted, point.refused]));
  const port = view.nodes.find((node) => node.self).address.split(":").pop();
  setText("example", `redis-cli -p ${port} CL.THROTTLE user:1 4 5 60`);
  byId("chart-empty").hidden = peak > 0;
  if (peak === 0) return chart.replaceChildren();

  const span = [60, 120, chartSeconds].find((length) => points.at(-1).age <= length);
  const step = gridStep(peak);
  const top = Math.ceil(peak / step) * step;
  const { width, height } = chart.getBoundingClientRect();
  const x = (age) => width - 1 - (age / span) * (width - 41);
  const y = (rate) => height - 22 - (rate / top) * (height - 32);

  const shapes = [];
  for (let rate = 0; rate <= top; rate += step) {
    shapes.push(
      shape("line", { x1: x(span), x2: x(0), y1: y(rate), y2: y(rate) }),
      shape("text", { x: x(span) - 7, y: y(rate) + 4, "text-anchor": "end" }, compact.format(rate)),
    );
  }
  for (let age = 0; age <= span; age += span === chartSeconds ? 60 : span / 4) {
    const label = age === 0 ? "now" : age % 60 ? `−${age} s` : `−${age / 60} min`;
    shapes.push(shape("text", { x: x(age), y: height - 4, "text-anchor": age ? "middle" : "end" }, label));
  }
  for (const result of ["admitted", "refused"]) {
    const line = points.map((point) => `${x(point.age)},${y(point[result])}`).join(" ");
    shapes.push(
      shape("polygon", { class: result, points: `${x(points[0].age)},${y(0)} ${line} ${x(points.at(-1).age)},${y(0)}` }),
      shape("polyline", { class: result, points: line }),
    );
  }
  chart.replaceChildren(...shapes);
}

function showRefused() {
  const { most_refused: keys, estimated } = view.traffic;
  setText("refused-note", estimated ? `${period()}, estimated` : period());
  fill("most-refused", (showAll ? keys : keys.slice(0, shortList)).map((entry) => {
    const key = cell(code(entry.key));
    key.style.setProperty("--share", `${(100 * entry.count) / keys[0].count}%`);
    const limit = cell(entry.policy ?? commandOf(entry.limiter), ...(entry.shadow ? [" ", tag("shadow")] : []));
    return [key, limit, number(figure(entry.count))];
  }));
  byId("more").hidden = keys.length <= shortList;
  setText("more", showAll ? "Show fewer" : `Show ${keys.length - shortList} more`);
}

function showNodes() {
  fill("nodes", view.nodes.map((node) => [
    cell(code(node.address), ...(node.self ? [" ", tag("this node")] : [])),
    cell(element("span", `state ${node.role}`, node.role)),
    number(node.lag === null ? "–" : whole.format(node.lag)),
  ]));
}

function showLimiters() {
  setText("limiters-note", period());
  fill("limiters", Object.entries(view.traffic.limiters).map(([limiter, counts]) => {
    const { admitted, refused } = told(counts);
    return [cell(commandOf(limiter)), number(figure(admitted)), number(figure(refused))];
  }));
}

function showPolicies() {
  const { total, shown } = view.policies;
  setText("policies-note", total > shown.length ? `the ${shown.length} busiest of ${whole.format(total)}, ${period()}` : period());
  byId("policies-none").hidden = total === null;
  byId("policies-unread").hidden = total !== null;
  fill("policies", shown.map(({ name, limits, recent }) => {
    const { admitted, refused } = told(recent);
    const shadow = recent.shadow ? [element("div", "", tag(`${figure(recent.shadow)} in shadow`))] : [];
    return [
      cell(element("b", "name", name), element("code", "limits", limits)),
      number(figure(admitted)),
      number(...(refused || !recent.shadow ? [figure(refused)] : []), ...shadow),
    ];
  }));
}

// A URL that has a password in it cannot be fetched, so the page's own is left out.
async function load() {
  const response = await fetch(new URL("status.json", location.origin + location.pathname), { signal: AbortSignal.timeout(patienceMillis) });
  if (!response.ok) throw new Error(`it answered ${response.status}`);
  return response.json();
}

async function poll() {
  const started = Date.now();
  const loaded = await load().catch(() => null);
  setTimeout(poll, Math.max(0, started + pollMillis - Date.now()));
  document.body.classList.toggle("disconnected", !loaded);
  if (!loaded) {
    const age = heardAt ? ` The figures below are from ${heardAt.toLocaleTimeString()}.` : "";
    return setHealth("bad", "Disconnected", `This node does not answer. Trying again each second.${age}`);
  }
  view = loaded;
  heardAt = new Date();
  for (const step of [remember, showHealth, showFigures, showChart, showRefused, showNodes, showLimiters, showPolicies]) step();
}

byId("more").addEventListener("click", () => {
  showAll = !showAll;
  showRefused();
});
addEventListener("resize", () => view && showChart());
poll();
