package uuids_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/allot/allot"
	"github.com/allot/allot/uuids"
)

// The version 7 example of RFC 9562.
const sample = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"

func TestVersion7Rises(t *testing.T) {
	var last string
	for range 10000 {
		u := uuids.NewV7()
		if _, err := u.Time(); err != nil || u.String() <= last {
			t.Fatalf("%s follows %s: %v", u, last, err)
		}
		last = u.String()
	}
}

func TestVersion4HasNoTime(t *testing.T) {
	u := uuids.NewV4()
	if _, err := u.Time(); uuid.UUID(u).Version() != 4 || !errors.Is(err, allot.ErrInvalid) {
		t.Errorf("%s: %v", u, err)
	}
}

func TestTheUsualSpellingsAreReadAndNoOthers(t *testing.T) {
	for _, s := range []string{strings.ToUpper(sample), " {" + sample + "}\r\n", "urn:uuid:" + sample, strings.ReplaceAll(sample, "-", "")} {
		if u, err := uuids.Parse(s); err != nil || u.String() != sample {
			t.Errorf("Parse(%q) = %s, %v", s, u, err)
		}
	}
	for _, s := range []string{"", sample[1:], "a" + sample + "b", "g" + sample[1:], "sixteen letters!"} {
		if u, err := uuids.Parse(s); !errors.Is(err, allot.ErrInvalid) {
			t.Errorf("Parse(%q) = %s, %v", s, u, err)
		}
	}
}

func TestJSONIsText(t *testing.T) {
	var v struct {
		A uuids.UUID
		B uuids.Binary
	}
	const text = `{"A":"` + sample + `","B":"` + sample + `"}`
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(v); err != nil || string(got) != text {
		t.Errorf("got %s, %v", got, err)
	}
}
