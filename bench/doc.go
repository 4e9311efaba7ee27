// Package bench measures Allot against a baseline from the same run, and prints
// the tables of docs/benchmarks.md. Run it with scripts/bench on an idle machine.
package bench
