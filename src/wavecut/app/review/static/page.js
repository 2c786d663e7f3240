// The controls, and saving. An edit is drawn at once, and sent as the photo's whole new state.

import { Editor, colourOf } from "./editor.js";

const $ = (id) => document.getElementById(id);
const canvas = $("canvas");
let edition, photos, editor, tool, selected = 0, pointed = null, shift = false, bare = false;
let saving = Promise.resolve(), unsaved = null, saves = 0, opening = 0;

const sameItem = (atom) => (other) => editor.owners[atom] > 0 && editor.owners[other] === editor.owners[atom];
const samePart = (atom) => (other) => editor.parts[atom] > 0 && editor.parts[other] === editor.parts[atom];
const partOfItem = (atom) => (other) => sameItem(atom)(other) && samePart(atom)(other);

// A tool takes the atoms in its `reach` of the click, and gives them to its `target` item.
const TOOLS = {
  select: { hint: "Click an item to select it and type its name.", reach: sameItem },
  merge: { hint: "Click an item, and then each item that should join it. Esc starts again.", reach: sameItem, target: () => selected },
  split: { hint: "Click a part of an item to make it an item of its own.", reach: partOfItem, target: () => editor.newItem(), parts: true },
  add: { hint: "Click a part of the photo to make it a new item.", reach: samePart, target: () => editor.newItem(), parts: true },
  grow: { hint: "Click parts to add them to the selected item.", reach: samePart, target: () => selected, parts: true },
  remove: {
    hint: "Click an item to remove it. With Shift, only the part under the pointer goes.",
    reach: (atom) => (shift ? partOfItem : sameItem)(atom),
    target: () => 0,
  },
};

function status(text, isError = false) {
  $("status").textContent = text;
  $("status").classList.toggle("error", isError);
}

async function call(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("wavecut review is not running");
  });
  const body = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

function save() {
  const edited = (unsaved = editor), turn = ++saves;
  status("Saving…");
  saving = saving.then(async () => {
    const { token, owners, names } = edited;
    const checked = edited.checked || edited.past.length > 0;
    if (turn !== saves) return;
    const headers = { "Content-Type": "application/json" };
    const { notice } = await call(`/photos/${photos[edited.index].id}`, { method: "PUT", headers, body: JSON.stringify({ token, owners, names, checked }) });
    if (turn !== saves) return; // A later save is waiting.
    unsaved = null;
    photos[edited.index].checked = checked;
    showPhoto(edited.index);
    status(notice || "Saved", Boolean(notice));
  }).catch((error) => status(`Not saved: ${error.message}`, true));
}

async function open(index) {
  if (!photos[index]) return;
  const turn = ++opening;
  $("photos").value = index;
  for (let seen = -1; seen !== saves; ) {
    seen = saves;
    await saving;
  }
  if (turn !== opening) return;
  if (unsaved && !confirm("Your last edit is not saved. Leave it behind?")) {
    $("photos").value = editor.index;
    return;
  }
  [editor, unsaved, selected, pointed] = [null, null, 0, null];
  showAll();
  status("Loading…");
  try {
    const data = await call(`/photos/${photos[index].id}?edition=${edition}`);
    const photo = Object.assign(new Image(), { src: data.photo });
    await photo.decode();
    if (turn !== opening) return;
    editor = new Editor(index, data, photo);
    [canvas.width, canvas.height] = [editor.width, editor.height];
    editor.cut($("level").valueAsNumber);
    status("");
  } catch (error) {
    if (turn !== opening) return;
    canvas.width = 0;
    status(error.message, true);
  }
  showAll();
}

const step = (by) => open($("photos").selectedIndex + by);

function showPhoto(index) {
  const { title, confidence, checked } = photos[index];
  const note = checked ? " ✓" : confidence === null ? "" : ` (${Math.round(100 * confidence)}% sure)`;
  $("photos").options[index].text = `${index + 1}. ${title}${note}`;
  $("progress").textContent = `${photos.filter((photo) => photo.checked).length} of ${photos.length} checked`;
}

function draw() {
  const showParts = tool.parts || (tool === TOOLS.remove && shift) || $("level").matches(":hover, :focus") || $("use-cut").matches(":hover");
  editor?.draw(canvas, { selected, showParts, bare, lit: pointed === null ? null : tool.reach(pointed) });
}

function select(item) {
  selected = item;
  for (const row of $("items").children) row.classList.toggle("selected", Number(row.dataset.item) === item);
  draw();
}

function itemRow(item, share) {
  const row = document.createElement("li");
  const [swatch, input, note] = ["span", "input", "small"].map((tag) => row.appendChild(document.createElement(tag)));
  row.dataset.item = item;
  swatch.className = "swatch";
  swatch.style.background = `rgb(${colourOf(item)})`;
  Object.assign(input, { type: "text", maxLength: 200, placeholder: "Name", value: editor.names[item] ?? "" });
  const sure = editor.confidence[item] === undefined ? "" : `\n${Math.round(100 * editor.confidence[item])}% sure`;
  note.textContent = `${Math.round(100 * share)}% area${sure}`;
  row.onclick = input.onfocus = () => select(item);
  let typed = false; // A name is saved at each key, and undone as a whole.
  input.onblur = () => (typed = false);
  input.oninput = () => {
    const names = { ...editor.names, [item]: input.value };
    if (typed) editor.names = names;
    else editor.change(editor.owners, names);
    typed = true;
    $("undo").disabled = false;
    save();
  };
  return row;
}

function showAll() {
  const items = editor?.items() ?? new Map();
  const total = [...items.values()].reduce((sum, area) => sum + area, 0);
  $("items").replaceChildren(...[...items].map(([item, area]) => itemRow(item, area / total)));
  $("undo").disabled = !editor?.past.length;
  select(items.has(selected) ? selected : 0);
}

function edit(owners, names) {
  if (owners.every((item, atom) => item === editor.owners[atom])) return;
  editor.change(owners, names);
  pointed = null;
  showAll();
  save();
}

// The canvas is scaled to fit its box, and centred in it.
function atomAt({ offsetX, offsetY }) {
  const scale = Math.min(canvas.clientWidth / editor.width, canvas.clientHeight / editor.height);
  const x = Math.floor((offsetX - canvas.clientWidth / 2) / scale + editor.width / 2);
  const y = Math.floor((offsetY - canvas.clientHeight / 2) / scale + editor.height / 2);
  return x >= 0 && y >= 0 && x < editor.width && y < editor.height ? editor.atoms[y * editor.width + x] : null;
}

canvas.onclick = (event) => {
  const atom = editor ? atomAt(event) : null;
  if (atom === null) return;
  shift = event.shiftKey;
  const target = tool.target?.(), clicked = editor.owners[atom];
  if (!target && tool !== TOOLS.remove) {
    select(clicked);
    if (tool === TOOLS.select) $("items").querySelector(".selected input")?.focus();
    return;
  }
  const reached = tool.reach(atom), names = { ...editor.names };
  if (tool === TOOLS.merge && !names[target] && names[clicked]) names[target] = names[clicked];
  selected = target;
  edit(editor.owners.map((item, other) => (reached(other) ? target : item)), names);
};

canvas.onmousemove = canvas.onmouseleave = (event) => {
  const atom = editor && event.type === "mousemove" ? atomAt(event) : null;
  if (atom === pointed) return;
  pointed = atom;
  draw();
};

for (const button of $("tools").children) {
  button.onclick = () => {
    tool = TOOLS[button.dataset.tool];
    for (const other of $("tools").children) other.ariaPressed = other === button;
    $("hint").textContent = tool.hint;
    draw();
  };
}

$("level").oninput = () => {
  editor?.cut($("level").valueAsNumber);
  draw();
};
for (const control of [$("level"), $("use-cut")]) control.onmouseenter = control.onmouseleave = control.onblur = draw;
$("use-cut").onclick = () => editor && edit([...editor.parts], {});
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("photos").onchange = () => {
  $("photos").blur();
  open($("photos").selectedIndex);
};
$("accept").onclick = () => {
  if (!editor) return;
  editor.checked = true;
  save();
  step(1);
};
$("undo").onclick = () => {
  editor.undo();
  showAll();
  save();
};

const KEYS = { ArrowLeft: "previous", ArrowRight: "next", Enter: "accept", z: "undo" };

onkeydown = onkeyup = (event) => {
  const down = event.type === "keydown", key = event.key.length > 1 ? event.key : event.key.toLowerCase();
  if (event.target.type === "text") {
    if (down && (key === "Enter" || key === "Escape")) event.target.blur();
    return;
  }
  if (event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  const button = $(KEYS[key]) ?? [...$("tools").children].find((each) => each.dataset.key === key);
  if (key === " " || key === "Shift") {
    [bare, shift] = [key === " " && down, event.shiftKey];
    draw();
  } else if (down && key === "Escape") {
    select(0);
  } else if (down && (key === "[" || key === "]")) {
    $("level").stepUp(key === "]" ? 2 : -2);
    $("level").focus();
    $("level").oninput();
  } else if (down && button) {
    if (!(event.repeat && key === "Enter")) button.click();
  } else {
    return;
  }
  event.preventDefault();
};

onbeforeunload = (event) => void (unsaved && event.preventDefault());

$("tools").firstElementChild.click();
({ edition, photos } = await call("/photos"));
$("photos").append(...photos.map((_, index) => new Option("", index)));
photos.forEach((_, index) => showPhoto(index));
open(0);
