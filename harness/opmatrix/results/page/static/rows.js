// A page of the list of cases.

const PAGE = 50;
const number = (count) => count.toLocaleString("en");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function summaryOf(index) {
  const [outcome, reason, time] = [field("outcome", index), field("reason", index), milliseconds[index]];
  const tags = [field("change", index), field("emulated", index)].filter((tag) => tag && tag !== outcome);
  return element(
    "summary", "",
    element("span", `chip ${outcome.split(" ")[0]}`, `${glyphs[outcome]} ${outcome}`),
    element(
      "span", "what",
      element("code", "", field("id", index)),
      ...tags.map((tag) => element("span", "chip tag", tag)),
      element("small", "reason", reason),
    ),
    element("span", "place", field("target", index), element("small", "", field("shard", index))),
    element("small", "seconds", time ? `${(time / 1000).toFixed(time < 1e4 ? 2 : 0)} s` : ""),
  );
}

async function bodyOf(index) {
  const body = element("div", "body");
  const facts = {
    reason: "reason", checked: "checked", "ran as": "standIn", resolved: "resolved", machine: "machine", file: "file",
  };
  if (field("outcome", index) === "failed") {
    body.innerHTML = await failureHtml(index);
    const button = body.querySelector(".repeat button");
    if (button) Object.assign(button, { hidden: false, onclick: () => copy(button) });
    delete facts.reason;
  }
  const told = Object.entries(facts).filter(([, name]) => field(name, index));
  const pairs = told.map(([title, name]) => [element("dt", "", title), element("dd", "", field(name, index))]);
  body.append(element("dl", "", ...pairs.flat()));
  return body;
}

// A page that is served over plain HTTP has no navigator.clipboard.
async function copy(button) {
  const command = button.nextElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(command);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function rowOf(index, place) {
  const row = element("details", "", summaryOf(index));
  row.addEventListener("toggle", async () => row.append(await bodyOf(index)), { once: true });
  row.open = place === 0 && field("outcome", index) === "failed";
  return row;
}

let listed = [];
let first = 0;

function list(indices, from = 0) {
  [listed, first] = [indices, from];
  const shown = listed.slice(first, first + PAGE);
  const all = milliseconds.length;
  const among = listed.length < all ? ` that match, among ${number(all)}` : "";
  byId("rows").replaceChildren(...shown.map(rowOf));
  byId("count").textContent = shown.length
    ? `${number(first + 1)} to ${number(first + shown.length)} of ${number(listed.length)}${among}`
    : "No case matches";
  byId("expand").textContent = "Open all";
  // A button that was really disabled would drop the keyboard's focus.
  byId("previous").setAttribute("aria-disabled", first === 0);
  byId("next").setAttribute("aria-disabled", first + PAGE >= listed.length);
}

function turn(by) {
  if (first + by < 0 || first + by >= listed.length) return;
  list(listed, first + by);
  byId("list-title").scrollIntoView();
}

byId("previous").onclick = () => turn(-PAGE);
byId("next").onclick = () => turn(PAGE);
byId("expand").onclick = ({ target }) => {
  const open = target.textContent === "Open all";
  for (const row of byId("rows").children) row.open = open;
  target.textContent = open ? "Close all" : "Open all";
};
