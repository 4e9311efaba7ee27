-- Prints wrk's replies, elapsed microseconds, failures and p99.9 in microseconds.
done = function(summary, latency)
  local e = summary.errors
  print(string.format("summary %d %d %d %d", summary.requests, summary.duration,
    e.connect + e.read + e.write + e.status + e.timeout, latency:percentile(99.9)))
end
