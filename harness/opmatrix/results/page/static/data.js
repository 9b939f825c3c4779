// The packed cases and failures. The page joins this file and the next two into one module.

const byId = (id) => document.getElementById(id);
const packed = JSON.parse(byId("data").textContent);

function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const { columns, milliseconds, glyphs } = await unpack(packed.cases);
const field = (name, index) => columns[name].texts[columns[name].codes[index]];

const batches = [];

// Failures are the first cases. Their HTML comes from the template that escapes the rest of the page.
async function failureHtml(index) {
  const batch = Math.floor(index / packed.batch);
  batches[batch] ??= unpack(packed.failures[batch]);
  return (await batches[batch])[index % packed.batch];
}

const SEARCHED = ["id", "target", "reason"];

// Each distinct text is tested once, however many cases have it.
function holding(word) {
  const tests = SEARCHED.map((name) => {
    const column = columns[name];
    column.lowered ??= column.texts.map((text) => text.toLowerCase());
    return [column.codes, column.lowered.map((text) => text.includes(word))];
  });
  return (index) => tests.some(([codes, found]) => found[codes[index]]);
}

function matching(filters) {
  const tests = [...filters].flatMap(([name, value]) => {
    if (name === "text") return value.toLowerCase().split(/\s+/).filter(Boolean).map(holding);
    const { texts, codes } = columns[name];
    const found = texts.map((text) => text === value);
    return [(index) => found[codes[index]]];
  });
  return [...milliseconds.keys()].filter((index) => tests.every((test) => test(index)));
}
