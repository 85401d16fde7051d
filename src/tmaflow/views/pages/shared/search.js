// Finding a flight by what a person types.

const plainKey = (text) => (text ?? "").toUpperCase().replace(/[\s-]/g, "");

/**
 * Spell a flight one way, whether it is named CPA123 or CX 0123, as `call_sign_key` does in Python.
 * `designators` gives the ICAO code of each IATA code.
 */
function callSignKey(text, designators) {
  const [, airline, digits] = plainKey(text).match(/^([A-Z]{3}|[0-9A-Z]{2})0*(\d[0-9A-Z]*)$/) ?? [];
  return airline ? (designators[airline] ?? airline) + digits : plainKey(text);
}

/** Return the rows whose names are the typed text, and then those whose names only hold it. */
function matching(typed, rows, namesOf, designators) {
  const [plain, key] = [plainKey(typed), callSignKey(typed, designators)];
  const [exact, partial] = [[], []];
  for (const row of plain ? rows : []) {
    const names = namesOf(row);
    const keys = names.map((name) => callSignKey(name, designators));
    if (keys.includes(key)) exact.push(row);
    else if (names.some((name, i) => plainKey(name).includes(plain) || keys[i].includes(key))) {
      partial.push(row);
    }
  }
  return exact.concat(partial);
}
