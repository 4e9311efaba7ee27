package opaque_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/allot/allot"
	"github.com/allot/allot/opaque"
)

// Users have stored these. If this test fails, the code is wrong, not the table.
func TestTheWrittenFormsNeverChange(t *testing.T) {
	for _, g := range []struct {
		key           string
		cfg           opaque.Config
		decimal, text string
	}{
		{"73d51abbd89cb8196f0efb6892f94d68fccc2c35f0b84609e5f12c55dd85aba8", opaque.Config{Digits: 6}, "805843", "RJYK"},
		{"fb04b01dcceb0c8aead641c58dad569581baeea87c10d40a47902028e61cfdc2", opaque.Config{Digits: 7}, "8033032", "7N4R8"},
		{"9cd7bc93eb5776f4f03675344864294661c5949faf17b130fcf6482f971a5500", opaque.Config{Digits: 10}, "2113988901", "1Z01T95"},
		{"4b0fd1e3ebd8226396cacf096f4b7445ae2aa697d5d2e11c3375b9a75dc4923a", opaque.Config{Digits: 12}, "150032420141", "4BQA239D"},
		{"af3662a153e62647f37fdae86d3446572300f681f3c80a4435bfcf7de21ade1d", opaque.Config{Digits: 15}, "670436217677308", "K1R8C9JSFW"},
		{"1019f2b2f98e2c5ceffe6234440e4a71cebe4141fd9618b3ef8625c7af95a32c", opaque.Config{Digits: 18}, "047488430465642269", "1A5PF7ADGVRX"},
		{"81d900b5bedee8ce52e22eb9a9f7666dfd206e8257751c0ec0b9b2fc04bbbd23", opaque.Config{Bits: 31}, "968000178", "0WV50NJ"},
		{"4ad5b112864e4d420acef4126505e747683f10ae8f2b73a4862fae47f56f745a", opaque.Config{Bits: 53}, "6193018708603510", "5G0GJ43DCKP"},
		{"99bdd5ba7c3a75cabdae01e3e918fbd79e19300b592eba6fe4d62b75c71cb256", opaque.Config{Bits: 63}, "3065158331202868375", "2N2D18CKTT54Q"},
	} {
		c := codec(t, g.key, "order", g.cfg)
		if got, err := c.EncodeDecimal(1); err != nil || got != g.decimal {
			t.Errorf("%+v: EncodeDecimal(1) = %q, %v; want %q", g.cfg, got, err, g.decimal)
		}
		if got, err := c.EncodeText(1); err != nil || got != g.text {
			t.Errorf("%+v: EncodeText(1) = %q, %v; want %q", g.cfg, got, err, g.text)
		}
		for _, s := range []string{g.decimal, strings.TrimLeft(g.decimal, "0"), " " + g.decimal + "\r\n"} {
			if id, err := c.DecodeDecimal(s); err != nil || id != 1 {
				t.Errorf("%+v: DecodeDecimal(%q) = %d, %v; want 1", g.cfg, s, id, err)
			}
		}
		for _, s := range []string{
			g.text, strings.ToLower(g.text), " " + g.text + "\r\n",
			strings.NewReplacer("0", "O", "1", "l").Replace(g.text), strings.NewReplacer("0", "o", "1", "I").Replace(g.text),
		} {
			if id, err := c.DecodeText(s); err != nil || id != 1 {
				t.Errorf("%+v: DecodeText(%q) = %d, %v; want 1", g.cfg, s, id, err)
			}
		}
	}
}

func TestNoOtherSpellingDecodes(t *testing.T) {
	six, wide := codec(t, nist128, "order", opaque.Config{Digits: 6}), codec(t, nist128, "order", opaque.Config{})
	for _, c := range []struct {
		decode func(string) (int64, error)
		inputs []string
	}{
		{six.DecodeText, []string{"", "123", "01234", "0000", "12U4", "12-4", "12 4", "12ı", "YGJ0", "ZZZZ"}},
		// G000000000001 is 2^64 + 1.
		{wide.DecodeText, []string{"8000000000001", "G000000000001", "ZZZZZZZZZZZZZ"}},
		{six.DecodeDecimal, []string{"", "0", "000000", "+12", "-12", "012", "0000012", "1000000", "1e3", "12.0", "1_2", "0x12", "１２"}},
		{wide.DecodeDecimal, []string{"012", "9223372036854775808", "18446744073709551617"}},
	} {
		for _, s := range c.inputs {
			if id, err := c.decode(s); !errors.Is(err, allot.ErrInvalid) {
				t.Errorf("%q decodes to %d, %v; want ErrInvalid", s, id, err)
			}
		}
	}
}

// Whatever decodes is a documented spelling of what that ID encodes to.
func FuzzDecode(f *testing.F) {
	for _, s := range []string{"YGHZ", "oil1", "000012", "7ZZZZZZZZZZZZ", "G000000000001", " 12\n"} {
		f.Add(s)
	}
	codecs := []*opaque.Codec{codec(f, nist128, "t", opaque.Config{Digits: 6}), codec(f, nist128, "t", opaque.Config{})}
	lookalikes := strings.NewReplacer("O", "0", "I", "1", "L", "1")
	f.Fuzz(func(t *testing.T, s string) {
		trimmed := strings.TrimSpace(s)
		for _, c := range codecs {
			if id, err := c.DecodeText(s); err == nil {
				if text, _ := c.EncodeText(id); text != lookalikes.Replace(strings.ToUpper(trimmed)) {
					t.Errorf("%q decodes to the ID of %q", s, text)
				}
			}
			if id, err := c.DecodeDecimal(s); err == nil {
				if text, _ := c.EncodeDecimal(id); text != trimmed && strings.TrimLeft(text, "0") != trimmed {
					t.Errorf("%q decodes to the ID of %q", s, text)
				}
			}
		}
	})
}

func FuzzParseKey(f *testing.F) {
	f.Add(nist128)
	f.Add("0x" + nist256[1:])
	f.Fuzz(func(t *testing.T, s string) {
		key, err := opaque.ParseKey(s)
		if _, unusable := opaque.New(key, "t", opaque.Config{}); (err != nil) != (unusable != nil) {
			t.Errorf("ParseKey: %v, but New: %v", err, unusable)
		}
	})
}
