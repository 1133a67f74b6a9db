// Refreshes the page in place. The server renders everything; this only changes
// the nodes that differ, so that what is open, selected or scrolled stays so.
"use strict";
(() => {
  const period = 2000, patience = 5000;
  const status = document.getElementById("status"), pause = document.getElementById("pause");
  let paused = false, updated = new Date(), inView = null;

  const selected = node => {
    const selection = getSelection();
    return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
  };
  const opened = node => node instanceof Element && node.matches("details[open], :has(details[open])");

  // Children by identity: their data-key, or else their place among those of their name.
  function keyed(parent) {
    const nodes = new Map(), counts = new Map();
    for (const node of parent.childNodes) {
      const name = node.nodeName + " " + (node.dataset?.key ?? "");
      const n = counts.get(name) ?? 0;
      counts.set(name, n + 1);
      nodes.set(n + name, node);
    }
    return nodes;
  }

  function update(old, fresh) {
    if (!(old instanceof Element)) {
      if (old.data !== fresh.data && !selected(old)) old.data = fresh.data;
      return;
    }
    for (const name of old.getAttributeNames()) {
      if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const {name, value} of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const have = keyed(old), want = keyed(fresh);
    for (const [key, node] of have) {
      if (want.has(key)) continue;
      if (opened(node) || selected(node)) node.classList?.add("gone");
      else node.remove();
    }
    // Moving a node resets its selection, focus and scrolling, so the others move around the one in use.
    const nodes = [...want].map(([key, node]) => have.get(key) ?? node), staying = new Set(nodes);
    const inUse = node => node.parentNode === old &&
      (selected(node) || node.contains(document.activeElement) || node.contains(inView));
    const skipGone = node => node && !staying.has(node) ? skipGone(node.nextSibling) : node;
    let next = old.firstChild;
    for (const node of nodes) {
      next = skipGone(next);
      if (node === next || inUse(node)) next = node.nextSibling;
      else old.insertBefore(node, next);
    }
    for (const [key, node] of want) {
      if (have.has(key)) update(have.get(key), node);
    }
  }

  function show(text, stale = false) {
    if (status.textContent !== text) status.textContent = text;
    status.classList.toggle("stale", stale);
  }

  function refresh() {
    if (paused || document.hidden) {
      setTimeout(refresh, period);
      return;
    }
    // Unlike fetch, this parses the answer itself: the script never makes markup of a string.
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.responseType = "document";
    request.timeout = patience;
    request.onloadend = () => {
      setTimeout(refresh, period);
      if (paused) return;
      const board = request.status === 200 && request.response?.querySelector("main > .board");
      if (!board) {
        const why = request.status === 0 ? "no answer" : request.status === 200 ? "another page answered" : "HTTP " + request.status;
        show(`Stale since ${updated.toLocaleTimeString()}: ${why}`, true);
        return;
      }
      document.title = request.response.title;
      inView = document.elementFromPoint(innerWidth / 3, innerHeight / 4);
      update(document.querySelector("main"), board.parentNode);
      updated = new Date();
      show(getSelection().isCollapsed ? "Live" : "Live, except what is selected");
    };
    request.send();
  }

  pause.hidden = false;
  pause.onclick = () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    show(paused ? "Paused" : "Resuming");
  };
  show("Live");
  setTimeout(refresh, period);
})();
