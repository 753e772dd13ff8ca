// The browser's storage, as JSON. Where that is refused or full, as in a frame on another site, a value lasts as long
// as the page does.

const unstored = new Map();

// `area` is "localStorage" or "sessionStorage". Even naming one can throw.
export function load(area, name) {
  try {
    return unstored.get(name) ?? JSON.parse(window[area].getItem(name));
  } catch {
    return null;
  }
}

export function store(area, name, value) {
  try {
    window[area].setItem(name, JSON.stringify(value));
    unstored.delete(name);
  } catch {
    unstored.set(name, value);
  }
}
