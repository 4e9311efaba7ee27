// Package importer creates tags that continue the counters of Leaf, tinyid or CosId.
//
// It only reads the old system's table, and that system may keep running. So each tag
// starts above a fence, which is an ID that the old system will not reach for a long
// time. If Leaf has reserved up to 4,000, the fence is 1,000,004,000: Leaf may use the
// IDs up to there, and Allot issues those above.
//
// Nothing stops the old system at the fence. Each import is recorded in allot_imports,
// so that doctor can reread the old table and warn in time.
//
// The rules are pure functions, in decide.go.
package importer
