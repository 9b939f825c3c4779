// The address holds the filters, as in #op=conv2d&outcome=failed. The form and the grid's links only set it.

const form = byId("filters");
const controls = [...form.elements].filter((control) => control.name);
const links = [...document.querySelectorAll(':is(#grid, #totals) a[href*="="]')];

function filtersIn(hash) {
  const given = new URLSearchParams(hash.slice(1));
  return new URLSearchParams(controls.map(({ name }) => [name, given.get(name)]).filter(([, value]) => value));
}

const linkFilters = links.map((link) => String(filtersIn(link.hash)));

function apply(filters) {
  for (const control of controls) {
    const value = filters.get(control.name) ?? "";
    // A link from another report may name what this one lacks, and the form must still show why nothing matches.
    if (control.options && ![...control.options].some((option) => option.value === value)) {
      control.add(new Option(value, value));
    }
    if (control.value !== value) control.value = value;
    control.classList.toggle("set", value !== "");
  }
  const current = String(filters);
  links.forEach((link, at) => (link.ariaCurrent = linkFilters[at] === current ? "true" : null));
  list(matching(filters));
}

function applyForm() {
  const filters = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  apply(filters);
  history.replaceState(null, "", `#${filters}`);
}

function applyAddress() {
  const filters = filtersIn(location.hash);
  apply(filters);
  if (String(filters)) showList();
}

function showList() {
  byId("list-title").focus({ preventScroll: true });
  byId("list-title").scrollIntoView();
}

for (const select of form.querySelectorAll("select")) {
  const values = select.name === "outcome" ? Object.keys(glyphs) : columns[select.name].texts.filter(Boolean);
  if (select.name !== "outcome") values.sort(new Intl.Collator("en", { numeric: true }).compare);
  select.add(new Option("any", ""));
  for (const value of values) select.add(new Option(value, value));
}

form.oninput = applyForm;
form.onsubmit = (event) => event.preventDefault();
byId("clear").onclick = () => {
  form.reset();
  applyForm();
};
// A link to a section keeps the filters, and one to the present filters changes no address.
addEventListener("hashchange", () => byId(location.hash.slice(1)) || applyAddress());
addEventListener("click", ({ target }) => {
  if (location.hash.includes("=") && target.closest("a")?.hash === location.hash) showList();
});

byId("unscripted").remove();
byId("scripted").hidden = false;
applyAddress();
