// Package faults holds the fault suite. Its tests start real database clusters on
// loopback, break them while real client processes take IDs, and check every ID that
// any client received.
//
// A plain UPDATE-and-SELECT allocator, the control, runs in the same processes.
// Wherever a scenario loses committed writes, the checker must find duplicates among
// the control's IDs, and none among Allot's. That shows that the fault was real, and
// that the checker would have noticed.
//
// go test runs a short pass of every scenario. scripts/faults runs the long pass,
// which repeats them, on every kind of database and under more traffic.
//
// To read the tests, start with these files:
//
//   - fleet_test.go drives the client processes of one database.
//   - schemes_test.go lists the ways in which a client gets IDs.
//   - node_test.go starts, replicates, dumps and restores servers.
//   - cluster_test.go fails a primary over under running clients.
package faults
