// Line drawings on a 24 by 24 grid.

const PATHS = {
  proven: "m5 12.5 4.5 4.5L19 7",
  failed: "M6 6l12 12M18 6 6 18",
  committed: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  principal: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M5 20c0-7 14-7 14 0",
  approvers: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4M14 20h6",
  issuer: "M12 3 5 6v6c0 4 3 7 7 9 4-2 7-5 7-9V6z",
  upstream: "M4 5h16v6H4zM4 13h16v6H4zM8 8h.1M8 16h.1",
  log: "m12 4 9 4-9 4-9-4zM3 12l9 4 9-4M3 16l9 4 9-4",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
