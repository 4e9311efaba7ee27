package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/allot/allot/internal/core/sqltext"
	"github.com/allot/allot/internal/core/sqltx"
	"github.com/allot/allot/internal/ops/diagnosis"
)

const maxSkew = time.Minute

func (e *exam) durability() (string, error) {
	s := e.server
	e.addAll("", diagnosis.OfServer(e.Dialect, s)...)
	const jumps = ", so a power cut can lose commits, and every restart counts as a failover and makes each counter jump"
	switch {
	case s.Cluster != "" || !s.WritesCommits: // OfServer has reported these as errors
	case !s.FlushesCommits && e.Dialect == sqltext.Postgres:
		e.add(Warning, "", "fsync is off"+jumps, "set fsync = on")
	case !s.FlushesCommits:
		e.add(Warning, "", "innodb_flush_log_at_trx_commit is 2"+jumps, "set it to 1")
	}
	if s.Cluster == "" && !s.SyncsBinlog {
		e.add(Warning, "", "the binary log is on and sync_binlog is not 1"+jumps, "set sync_binlog = 1")
	}
	return "commits are durable, and a clean restart moves no counter", nil
}

func (e *exam) replication(ctx context.Context) (string, error) {
	if e.Dialect == sqltext.SQLite {
		return "", nil
	}
	query := selectMySQLReplication
	if e.Dialect == sqltext.Postgres {
		query = selectPostgresReplication
	}
	var rows []struct {
		Name  string `db:"Variable_name"`
		Value string `db:"Value"`
	}
	err := e.DoUserTable(ctx, sqltx.Read, func(ctx context.Context, tx *sqltx.Tx) error {
		return tx.Select(ctx, &rows, query)
	})
	if err != nil {
		return "", err
	}
	settings := map[string]string{}
	for _, row := range rows {
		settings[row.Name] = row.Value
	}
	if e.server.Cluster != "" {
		if name := settings["wsrep_cluster_name"]; name == "my_wsrep_cluster" || name == "pxc-cluster" {
			e.add(Warning, "", "wsrep_cluster_name is the default, and nothing else tells this cluster from one that is seeded from a copy of it",
				"give each cluster a name of its own")
		}
		return "a Galera cluster, where every node has every commit", nil
	}

	const oneWriter = "send all of Allot's traffic to one server; two primaries at once issue the same IDs"
	if step := settings["auto_increment_increment"]; step != "" && step != "1" && settings["group_replication_single_primary_mode"] == "" {
		e.add(Warning, "", "auto_increment_increment is "+step+", as it is where several primaries replicate to each other", oneWriter)
	}
	if settings["group_replication_single_primary_mode"] == "OFF" {
		e.add(Warning, "", "Group Replication has several primaries, and each change of member counts as a failover", "send all of Allot's traffic to one member")
	}
	if n := settings["subscribed"]; n != "" && n != "0" {
		e.add(Warning, "id_generator", "the table is a logical replica, and yet is writable", oneWriter)
	}
	if e.Dialect == sqltext.MariaDB && settings["log_bin"] == "ON" && settings["server_id"] == "1" {
		e.add(Warning, "", "server_id is the default, 1, and Allot tells MariaDB servers apart by it", "give each server and each restored copy a server_id of its own")
	}
	if settings["full_page_writes"] == "off" {
		e.add(Warning, "", "full_page_writes is off, so a crash can leave a torn page", "set it on, unless the file system writes pages whole")
	}

	if settings["log_bin"] != "ON" && (settings["standbys"] == "" || settings["standbys"] == "0") {
		return "no replica follows this server", nil
	}
	return "on a promoted replica each counter jumps past all that its budget allows, at any lag", nil
}

func (e *exam) failovers() (string, error) {
	refusals := diagnosis.OfHistory(e.Dialect, e.history)
	switch h := e.history; {
	case len(refusals) > 0:
		e.addAll("", refusals...)
	case h.Pending != nil:
		e.add(Warning, "", "the next process will record a failover, and every counter will jump: "+h.Pending.Reason,
			"after a failover or a restore, nothing; otherwise make sure that no other copy takes reservations")
	case len(h.Failovers) > 0:
		last := h.Failovers[len(h.Failovers)-1]
		return fmt.Sprintf("%d failover(s), the last on %s: %s", len(h.Failovers), time.UnixMilli(last.To).UTC().Format(time.DateOnly), last.Reason), nil
	}
	return "no failover has been recorded", nil
}

// clock checks the database's clock, because the size of a jump depends on the time since
// the last heartbeat by that clock.
func (e *exam) clock() (string, error) {
	const remedy = "set the clock right and keep it synchronised; while the database's is behind, a jump after a failover can fall short"
	if skew := time.Until(time.UnixMilli(e.view.Now)); skew.Abs() > maxSkew {
		e.add(Warning, "", fmt.Sprintf("the database's clock differs from this machine's by %v", skew.Round(time.Second)), remedy)
	}
	if back := time.UnixMilli(e.view.Heartbeat).Sub(time.UnixMilli(e.view.Now)); back > maxSkew {
		e.add(Warning, "", fmt.Sprintf("the database's clock is %v behind a time that it has recorded", back.Round(time.Second)), remedy)
	}
	return "the database's clock agrees with this machine's", nil
}
