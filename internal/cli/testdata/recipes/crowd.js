// Follows the manual's recipe and example. Draws concurrently, and prints every ID.
const draw = async () => {
  const ids = [];
  for (let i = 0; i < 100; i++) ids.push(await nextOrder());
  return ids;
};
console.log((await Promise.all(Array.from({ length: 99 }, draw))).flat().join("\n"));

// Without the prefix text:, a Number would round these IDs.
console.log((await Promise.all(Array.from({ length: 99 }, () => client.incr("order")))).join("\n"));
await client.close();
