package snowflake

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/allot/allot"
)

// String returns the layout in the form that [ParseLayout] reads. Databases and
// state files hold this text, so its spelling must never change.
func (l Layout) String() string {
	l = l.withDefaults()
	text := fmt.Sprintf("time=%d,worker=%d,sequence=%d,clock=%d,tick=%s,epoch=%s", l.TimeBits, l.WorkerBits, l.SequenceBits, l.ClockBits, l.Tick, formatTime(l.Epoch))
	if l.WorkerLast {
		text += ",last=worker"
	}
	return text
}

// ParseLayout reads a preset (default, twitter, leaf, sonyflake, discord, js or
// js-seconds), changes to the default, or a preset and then changes:
//
//	js,epoch=2020-01-01
//	time=39,worker=16,sequence=8,tick=10ms,epoch=1409529600000,last=worker
//	worker=8,clock=2
//
// An epoch is a date in UTC, an RFC 3339 time or Unix milliseconds. The last field
// of an ID is the sequence, unless last=worker is given.
func ParseLayout(text string) (Layout, error) {
	l := Default()
	presets := map[string]Layout{"default": l, "twitter": Twitter(), "leaf": Twitter(), "sonyflake": Sonyflake(), "discord": Discord(), "js": JS(), "js-seconds": JSSeconds()}
	widths := map[string]*int{"time": &l.TimeBits, "worker": &l.WorkerBits, "sequence": &l.SequenceBits, "clock": &l.ClockBits}
	seen := map[string]bool{}
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		key, value, _ := strings.Cut(part, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		var err error
		switch preset, named := presets[key]; {
		case seen[key]:
			err = strconv.ErrSyntax
		case named && value == "" && len(seen) == 0:
			l = preset
		case widths[key] != nil:
			*widths[key], err = strconv.Atoi(value)
		case key == "tick":
			l.Tick, err = time.ParseDuration(value)
		case key == "last" && (value == "worker" || value == "sequence"):
			l.WorkerLast = value == "worker"
		case key == "epoch":
			l.Epoch, err = parseEpoch(strings.ToUpper(value))
		default:
			err = strconv.ErrSyntax
		}
		// Refuse a typed zero, such as tick=0, which checked would replace with the default.
		if err != nil || l.Tick == 0 || l.TimeBits == 0 || l.Epoch.IsZero() {
			return Layout{}, fmt.Errorf("%w: cannot read %.40q in the Snowflake layout; give default, twitter, sonyflake, discord, js or js-seconds, "+
				"then any changes, once each, as in js,time=41,worker=5,sequence=7,clock=0,tick=1ms,epoch=2024-01-01,last=sequence", allot.ErrInvalid, part)
		}
		seen[key] = true
	}
	return l.checked()
}

func parseEpoch(text string) (time.Time, error) {
	// A number of ten digits or fewer is more likely a year, a date or seconds than milliseconds.
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil && (ms == 0 || len(text) > 10) {
		return time.UnixMilli(ms), nil
	}
	if len(text) == len(time.DateOnly) {
		return time.Parse(time.DateOnly, text)
	}
	return time.Parse(time.RFC3339, text)
}
