package httpapi

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/gapless"
	"github.com/allot/allot/internal/ops/diagnosis"
	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/serial"
	"github.com/allot/allot/snowflake"
)

const (
	schemeSegment = "segment"
	schemeSerial  = "serial"
)

// A dashboard holds what /v1/status keeps from one request to the next.
type dashboard struct {
	alloc   *allocator.Allocator
	service *service.Service
	monitor *diagnosis.Monitor

	tagsPerRead int // maxTagsRead, except in tests

	sample atomic.Pointer[sample]

	// firstTags is the latest first page of all tags, which is shown in an outage.
	firstTags atomic.Pointer[tagSet]

	survey  service.Cached[diagnosis.Survey]
	history service.Cached[allocator.History]
	leases  service.Cached[[]snowflake.LeaseInfo]
	serials service.Cached[[]serial.Info]
	gapless service.Cached[[]gapless.Info]

	stop    context.CancelFunc
	sampler sync.WaitGroup
}

// newDashboard starts to sample the traffic. It does no I/O.
func newDashboard(a *allocator.Allocator, s *service.Service, m *diagnosis.Monitor) *dashboard {
	ctx, stop := context.WithCancel(context.Background())
	d := &dashboard{alloc: a, service: s, monitor: m, tagsPerRead: maxTagsRead, stop: stop}
	d.firstTags.Store(new(tagSet))
	d.sample.Store(&sample{at: time.Now(), totals: totalsOf(a.Stats().Tags, s.Traffic())})
	d.sampler.Go(func() {
		for tick := time.Tick(sampleEvery); ; {
			select {
			case <-tick:
				d.takeSample(time.Now())
			case <-ctx.Done():
				return
			}
		}
	})
	return d
}

func (d *dashboard) takeSample(now time.Time) {
	d.sample.Store(d.sample.Load().next(now, totalsOf(d.alloc.Stats().Tags, d.service.Traffic())))
}

// tagChanged makes the next status show a change to a tag.
func (d *dashboard) tagChanged() {
	d.monitor.Expire()
	d.survey.Expire()
}

func (d *dashboard) close() {
	d.stop()
	d.sampler.Wait()
}

func streamOf(t service.Traffic) stream { return stream{string(t.Scheme), t.Tag} }

// totalsOf merges the two counts of issued IDs: the buffers count segments, and the
// service counts every other scheme.
func totalsOf(buffers []dualbuffer.Stats, others []service.Traffic) map[stream]int64 {
	totals := make(map[stream]int64, len(buffers)+len(others))
	for _, buffer := range buffers {
		if buffer.Reservations > 0 { // otherwise its first load failed, and the tag may not exist
			totals[stream{schemeSegment, buffer.Tag}] = buffer.Issued
		}
	}
	for _, traffic := range others {
		totals[streamOf(traffic)] = traffic.Issued
	}
	return totals
}
