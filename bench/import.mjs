// Times one import in a host that has loaded nothing else.
const [who] = process.argv.slice(2);
const startedAt = performance.now();
await import(who === "runleash" ? "../dist/index.js" : who);
console.log(JSON.stringify({ ms: performance.now() - startedAt }));
