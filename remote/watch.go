package remote

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/dualbuffer"
	"github.com/allot/allot/internal/wire"
)

// watchInterval is how often each server is asked for floors.
const watchInterval = time.Second

var _ dualbuffer.Watcher = (*Source)(nil)

// Watch implements [dualbuffer.Watcher], so a pool calls it by itself. Once a
// second it asks for the tags' floors: the highest IDs that an advance or a repair
// has ruled out.
//
// It asks every server, each on its own, so that one which hangs or has lost its
// database does not delay the answers of the others.
func (s *Source) Watch(ctx context.Context, tags func() []string, skip func(tag string, past int64)) {
	var servers sync.WaitGroup
	for _, server := range s.servers {
		servers.Go(func() {
			failing := false
			for tick := time.Tick(watchInterval); ; {
				select {
				case <-ctx.Done():
					return
				case <-tick:
				}
				err := s.pollFloors(ctx, server, tags(), skip)
				if err != nil && !failing && ctx.Err() == nil {
					s.log.Warn("allot: cannot ask a server about advances and repairs; buffered IDs are still served", "server", server, "error", err)
				}
				failing = err != nil
			}
		})
	}
	servers.Wait()
}

func (s *Source) pollFloors(ctx context.Context, server string, tags []string, skip func(tag string, past int64)) error {
	for some := range slices.Chunk(tags, wire.MaxFloorTags) {
		request, err := json.Marshal(wire.FloorsRequest{Tags: some})
		if err != nil {
			return err
		}
		body, err := s.post(ctx, server+"/v1/floors", request)
		if err != nil {
			return err
		}
		var reply wire.Floors
		if json.Unmarshal(body, &reply) != nil || reply.Floors == nil {
			return errors.New("the reply holds no floors")
		}
		for _, floor := range reply.Floors {
			skip(floor.Tag, floor.Past)
		}
	}
	return nil
}
