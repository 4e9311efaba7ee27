package expect

// ErrorOf returns only the error of a call with two results, as in
// expect.Error(t, expect.ErrorOf(g.Next(ctx)), allot.ErrClosed).
func ErrorOf[T any](_ T, err error) error { return err }
