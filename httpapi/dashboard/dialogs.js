// The dialogs that show, create, change and retire a tag. A dialog works on the tag
// as it was when the dialog opened, and the server refuses a change if the tag's
// settings have changed since.

import { curlLine, hasToken, pathSegment, request } from "./api.js";
import { $, setProse, setText } from "./dom.js";
import { dateAndTime, exact, sentence, withGroupedDigits } from "./format.js";

const settingNames = ["limit", "step", "max_step", "max_rate"];
const defaultStep = "1000";
const limitWords = new Map([["none", "0"], ["int32", "2147483647"], ["js", "9007199254740991"]]);

// numberIn returns the digits of a field, or its default if it is empty. For all but the
// step, that is "0". It takes "1,000,000" but not "1,5", which could be a decimal.
function numberIn(input) {
  const text = input.value.normalize("NFKC").trim().toLowerCase();
  if (input.name === "limit" && limitWords.has(text)) return limitWords.get(text);
  if (input.name === "step" && text === "") return defaultStep;
  if (!/^(\d*|\d{1,3}([,_ ]\d{3})+)$/.test(text)) {
    throw Object.assign(new Error(`“${input.labels[0].textContent}” must be a whole number, such as 5000 or 5,000`), { input });
  }
  return BigInt(text.replace(/\D/g, "")).toString();
}

function explain(error) {
  if (error.status === 412) return "Someone has changed this tag since the dialog opened, so nothing was saved. Close the dialog and look at the tag again.";
  const inDoubt = error.status === 0 || error.status > 501;
  return sentence(error.message) + (inDoubt ? " The change may still have been made, so look at the tag before you try again." : "");
}

// setBusy locks a dialog while its change is on its way. The server cannot take a
// change back, so there is nothing left to cancel.
function setBusy(dialog, busy) {
  dialog.setAttribute("aria-busy", busy);
  dialog.setAttribute("closedby", busy ? "none" : "closerequest");
  dialog.oncancel = busy ? (event) => event.preventDefault() : null; // for browsers without closedby
  $("fieldset", dialog).disabled = busy;
  setText($(".progress", dialog), busy ? "Saving. This cannot be cancelled now." : "");
}

// ask opens a dialog. When its form is submitted it calls save, and then saved with the result.
function ask(dialog, { title, action, save, saved = () => {} }) {
  setText($("h2", dialog), title);
  setText($(".submit", dialog), action);
  setProse($(".failure", dialog), "");
  setBusy(dialog, false);
  $("form", dialog).onsubmit = async (event) => {
    event.preventDefault();
    setProse($(".failure", dialog), "");
    setBusy(dialog, true);
    try {
      const result = await save();
      dialog.close();
      saved(result);
    } catch (error) {
      setBusy(dialog, false);
      if (!dialog.open) dialog.showModal();
      setProse($(".failure", dialog), explain(error));
      (error.input ?? $(".close", dialog)).focus();
    }
    document.dispatchEvent(new Event("tagchange"));
  };
  dialog.showModal();
}

// sendChange sends a request that holds only if the tag's settings are still those of tag.
const sendChange = (tag, method, suffix, body) => request(`v1/tags/${pathSegment(tag.tag)}${suffix}`, { method, body, headers: { "If-Match": tag.etag } });

// prepareSettings empties the form that creating and changing a tag share, and returns its fields.
function prepareSettings(creating, reason) {
  const form = $("#settings form");
  form.reset();
  for (const element of form.querySelectorAll(".creating")) element.hidden = !creating;
  form.elements.tag.required = creating;
  setProse($("#settings .reason"), reason);
  return form.elements;
}

export function openCreate({ recentFailover }) {
  const fields = prepareSettings(true, "");
  $("#never-used-field").hidden = !recentFailover;
  ask($("#settings"), {
    title: "Create a tag",
    action: "Create",
    save() {
      const body = { tag: fields.tag.value.trim(), never_used: fields.never_used.checked };
      for (const name of ["start", ...settingNames]) body[name] = numberIn(fields[name]);
      return request("v1/tags", { method: "POST", body });
    },
    saved: (stored) => openDetails({ tag: stored.tag, stored }, `Created ${stored.tag}`),
  });
  fields.tag.focus();
}

// openSettings opens the settings with the cursor in one field. With advice, the steps start as advised.
export function openSettings(tag, { focus = "limit", advice } = {}) {
  const fields = prepareSettings(false, advice ? `The step is ${exact(tag.stored.step)} now. ${sentence(withGroupedDigits(advice.reason))}` : "");
  const stored = (name) => BigInt(tag.stored[name]).toString();
  for (const name of settingNames) {
    const value = BigInt(advice?.[name] ?? stored(name));
    fields[name].value = value === 0n ? "" : exact(value);
  }
  ask($("#settings"), {
    title: `Settings of ${tag.tag}`,
    action: "Save",
    save() {
      const changes = settingNames.map((name) => [name, numberIn(fields[name])]).filter(([name, value]) => value !== stored(name));
      return changes.length > 0 && sendChange(tag, "PATCH", "", Object.fromEntries(changes));
    },
  });
  fields[focus].focus();
  fields[focus].select();
}

// openRetire asks before it retires a tag, or brings a retired one back.
function openRetire(tag) {
  const retired = Boolean(tag.stored.retired);
  $("#retire .retiring").hidden = retired;
  $("#retire .reviving").hidden = !retired;
  $("#retire .submit").classList.toggle("danger", !retired);
  ask($("#retire"), {
    title: retired ? `Bring ${tag.tag} back?` : `Retire ${tag.tag}?`,
    action: retired ? "Bring it back" : "Retire",
    save: () => sendChange(tag, "POST", retired ? "/revive" : "/retire"),
  });
}

// openDetails shows a tag's exact figures, and how to take an ID from it.
export function openDetails(tag, title = tag.tag) {
  const dialog = $("#details");
  const stored = tag.stored;
  setText($("h2", dialog), title);
  setText($("#curl"), curlLine(tag.tag));
  $("#needs-token").hidden = !hasToken();
  $("dl", dialog).hidden = !stored;
  if (stored) {
    const orElse = (value, fallback) => (BigInt(value) === 0n ? fallback : exact(value));
    setText($("#stored-counter"), exact(stored.max_id));
    setText($("#stored-limit"), orElse(stored.limit, "none"));
    setText($("#stored-step"), exact(stored.step));
    setText($("#stored-max-step"), orElse(stored.max_step, "none"));
    setText($("#stored-max-rate"), orElse(stored.max_rate, "default"));
    setText($("#stored-jump"), stored.last_jump ? dateAndTime(stored.last_jump) : "never");
  }
  const changeable = tag.etag && document.body.classList.contains("admin");
  for (const [button, text, open] of [[$("#open-settings"), "Change settings", openSettings], [$("#open-retire"), stored?.retired ? "Bring back" : "Retire", openRetire]]) {
    setText(button, changeable ? text : "");
    button.onclick = () => {
      dialog.close();
      open(tag);
    };
  }
  dialog.showModal();
}

for (const dialog of document.querySelectorAll("dialog")) $(".close", dialog).onclick = () => dialog.close();
