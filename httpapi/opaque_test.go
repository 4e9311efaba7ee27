package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/allot/allot/internal/expect"
	"github.com/allot/allot/opaque"
)

func ordersUnder(keys string) map[string]*opaque.Prefixed {
	return map[string]*opaque.Prefixed{"order": expect.Value(opaque.NewPrefixed(expect.Value(opaque.ParseRing(keys)), "order", "ord"))}
}

func TestPrefixedIDsAreWrittenWithTheNewKeyAndReadWithAny(t *testing.T) {
	oldKey := strings.Repeat("2b", 16)
	rotated := ordersUnder(oldKey + ",1:" + strings.Repeat("3c", 16))
	old, fresh := expect.Value(ordersUnder(oldKey)["order"].Encode(1)), expect.Value(rotated["order"].Encode(1))
	s := newServer(t, Config{Prefixed: rotated})
	s.do("POST /v1/opaque/order").equals(fmt.Sprintf(`{"ids":["1"],"public":[%q]}`+"\n", fresh))
	s.do("GET /v1/opaque/order/encode/1?format=text").equals(fresh + "\n")
	s.do("GET /v1/opaque/order/decode/" + old).equals(fmt.Sprintf(`{"id":"1","public":%q}`+"\n", fresh))
	s.do("GET /v1/opaque/order/decode/"+old[:len(old)-1]).is(400, "complete")
	s.do("GET /v1/opaque/order/decode/1").is(400, "ord_")
	s.do("GET /v1/opaque/order/encode/1?alphabet=decimal").is(400, "prefixed")
}

func TestAddingAPrefixLeavesATagsShortIDsAsTheyWere(t *testing.T) {
	short, prefixed := codecs("order"), ordersUnder(strings.Repeat("2b", 16))
	number, text := expect.Value(short["order"].EncodeDecimal(7)), expect.Value(prefixed["order"].Encode(7))
	s := newServer(t, Config{Opaque: short, Prefixed: prefixed})
	s.do("GET /v1/opaque/order/encode/7?format=text").equals(number + "\n")
	s.do("GET /v1/opaque/order/encode/7?format=text&alphabet=prefixed").equals(text + "\n")
	for _, public := range []string{number, text} {
		s.do("GET /v1/opaque/order/decode/" + public + "?format=text").equals("7\n")
	}
}
