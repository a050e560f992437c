// Every screen. To add one, list it here and write `views/NAME.js`.
//
// That module exports `create()`, which is called once and gives:
//   element              what the screen shows, which stays the same element from then on;
//   show(params, visit)  brings it in line with the address, and with the newest snapshot;
//   state()              if it has any that the user changes without a new address: `{params, place}`.
// In `visit`, `signal` aborts when the user moves on, `place` is where they were if they have come back, and `refresh`
// says that only the snapshot is new. A screen without `state` has its scrolling and focus kept for it.

export const SCREENS = {
  overview: { title: "Overview", filtered: true },
  cost: { title: "Cost", filtered: true },
  time: { title: "Time", filtered: true },
  changes: { title: "Changes", filtered: true },
  change: { title: "Changes", under: "changes" },
  sessions: { title: "Sessions", filtered: true },
  transcript: { title: "Transcript", under: "sessions" },
  search: { title: "Search", filtered: true },
  secrets: { title: "Secrets", filtered: true },
  sql: { title: "SQL" },
  settings: { title: "Settings" },
};
