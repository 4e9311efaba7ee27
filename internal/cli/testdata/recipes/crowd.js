// Follows the manual's recipe and example. Takes IDs concurrently, and prints every ID.
const take = async () => {
  const ids = [];
  for (let i = 0; i < 100; i++) ids.push(await nextOrder());
  return ids;
};
console.log((await Promise.all(Array.from({ length: 99 }, take))).flat().join("\n"));

// Without the prefix text:, a Number would round these IDs.
console.log((await Promise.all(Array.from({ length: 99 }, () => client.incr("order")))).join("\n"));
await client.close();
