package health

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// holdDrive gives Pass for a drive that meets an item, and Incomplete for one that may.
func holdDrive(want manifests.ExpectDisks, drive record.Disk) record.Status {
	size, kind := manifests.Amount(want.Size, manifests.Bytes), drive.Kind()
	ofKind := kind == want.Kind || kind == record.DriveNVMe && want.Kind == record.DriveSSD
	switch {
	// Makers round, and keep different amounts spare.
	case size > 0 && drive.Bytes != nil && math.Abs(float64(*drive.Bytes)-size) > 0.03*size,
		want.Model != "" && drive.Model != "" && !manifests.NameMatches(want.Model, drive.Model),
		want.Kind != "" && (drive.Outside() || kind != "" && !ofKind):
		return record.Fail
	case size > 0 && drive.Bytes == nil, want.Model != "" && drive.Model == "", want.Kind != "" && kind == "":
		return record.Incomplete
	}
	return record.Pass
}

// mayHide reports whether a disk may be a RAID volume over drives of the ordered kind. A boot volume is too small.
func mayHide(disk record.Disk, want manifests.ExpectDisks) bool {
	return want.Kind != "" && disk.Kind() == "" && !disk.Outside() &&
		(disk.Bytes == nil || float64(*disk.Bytes) >= 0.97*manifests.Amount(want.Size, manifests.Bytes))
}

// shareDrives gives each drive to one item at most, and returns each drive's item or -1. An item
// gives a drive up only if it can take another. With too few drives, the most specific items are served first.
func shareDrives(
	items []manifests.ExpectDisks, drives []record.Disk, meets func(manifests.ExpectDisks, record.Disk) bool,
) []int {
	fits, turns := make([][]int, len(items)), make([]int, len(items))
	for i, want := range items {
		turns[i] = i
		for d, drive := range drives {
			if meets(want, drive) {
				fits[i] = append(fits[i], d)
			}
		}
	}
	slices.SortStableFunc(turns, func(a, b int) int { return cmp.Compare(len(fits[a]), len(fits[b])) })
	owner := slices.Repeat([]int{-1}, len(drives))
	var take func(item int, asked map[int]bool) bool
	take = func(item int, asked map[int]bool) bool {
		asked[item] = true
		at := slices.IndexFunc(fits[item], func(d int) bool { return owner[d] < 0 })
		if at < 0 {
			at = slices.IndexFunc(fits[item], func(d int) bool { return !asked[owner[d]] && take(owner[d], asked) })
		}
		if at >= 0 {
			owner[fits[item][at]] = item
		}
		return at >= 0
	}
	for _, item := range turns {
		for range items[item].Count {
			if !take(item, map[int]bool{}) {
				break
			}
		}
	}
	return owner
}

// chooseDrives shares out the drives that surely meet the items. Where it has the choice, it gives new drives
// to the items that ask for them.
func chooseDrives(items []manifests.ExpectDisks, drives []record.Disk) []int {
	meets := func(want manifests.ExpectDisks, d record.Disk) bool { return holdDrive(want, d) == record.Pass }
	byAge := shareDrives(items, drives, func(want manifests.ExpectDisks, d record.Disk) bool {
		key, _ := orderedAge(want)
		return meets(want, d) && (key == "" || holdAge(want, d).Status == record.Pass)
	})
	anyAge := shareDrives(items, drives, meets)
	given := func(owner []int) int {
		return len(slices.DeleteFunc(slices.Clone(owner), func(item int) bool { return item < 0 }))
	}
	if given(byAge) < given(anyAge) {
		return anyAge
	}
	return byAge
}

// A new drive has been through the maker's and the vendor's tests, and may wait some weeks for the customer's.
// Some drives round their wear up.
const (
	newDriveHours = 1000
	newDriveWear  = 1
)

func mostHours(want manifests.ExpectDisks) int { return *cmp.Or(want.MaxHours, new(newDriveHours)) }

// orderedAge gives the key and the text of what an item asks of its drives' age. Both are empty if it asks nothing.
func orderedAge(want manifests.ExpectDisks) (key, ordered string) {
	switch {
	case want.New:
		return ".new", fmt.Sprintf("≤ %d h / %d%% wear", mostHours(want), newDriveWear)
	case want.MaxHours != nil:
		return ".max_hours", fmt.Sprintf("≤ %d h", *want.MaxHours)
	}
	return "", ""
}

func holdAge(want manifests.ExpectDisks, drive record.Disk) rule.Delivered {
	health := drive.KnownHealth()
	if health == nil {
		return rule.Held(rule.OfDrive(drive), "", false)
	}
	return rule.Held(rule.OfDrive(drive), fmt.Sprintf("%d h / %d%% wear", health.Hours, health.Wear),
		health.Hours <= uint64(mostHours(want)) && (!want.New || health.Wear <= newDriveWear))
}

func (c *orderCheck) orderedDisks() {
	items, drives := c.Expect.Disks, c.Host.Drives()
	sure := chooseDrives(items, drives)
	possible := shareDrives(items, drives, func(want manifests.ExpectDisks, d record.Disk) bool {
		return holdDrive(want, d) != record.Fail
	})
	owned := func(owner []int, item int) (own []record.Disk) {
		for d, drive := range drives {
			if owner[d] == item {
				own = append(own, drive)
			}
		}
		return own
	}
	for i, want := range items {
		item, taken := fmt.Sprintf("disks[%d]", i), owned(sure, i)
		found := strconv.Itoa(len(taken))
		switch {
		case len(taken) == want.Count:
		case c.Gapped(record.GapDisks) || len(owned(possible, i)) == want.Count,
			slices.ContainsFunc(owned(sure, -1), func(d record.Disk) bool { return mayHide(d, want) }):
			found = ""
		case want.Kind != "":
			found = listDrives(slices.Concat(taken, owned(sure, -1)), want.Model != "")
		}
		c.Item(item, describeDrives(want.Count, want.Kind, amount(want.Size), want.Model),
			rule.Held(nil, found, len(taken) == want.Count))
		c.Item(item+".firmware", want.Firmware, rule.Each(taken, func(d record.Disk) rule.Delivered {
			return rule.HeldVersion(nil, want.Firmware, d.Firmware)
		})...)
		key, ordered := orderedAge(want)
		c.Item(item+key, ordered, rule.Each(taken, func(d record.Disk) rule.Delivered { return holdAge(want, d) })...)
	}
}

func describeDrives(count int, words ...string) string {
	if what := strings.Join(strings.Fields(strings.Join(words, " ")), " "); what != "" {
		return fmt.Sprintf("%d × %s", count, what)
	}
	return strconv.Itoa(count)
}

// listDrives says what the server has in place of the ordered drives, such as "8 × HDD 4 TB".
func listDrives(drives []record.Disk, withModel bool) string {
	counts := map[string]int{}
	for _, d := range drives {
		what := fmt.Sprintf("%s %.3g TB", d.Kind(), float64(rule.Value(d.Bytes))/1e12)
		if withModel {
			what += " " + d.Model
		}
		if !d.Outside() {
			counts[what]++
		}
	}
	var list []string
	for _, what := range text.Keys(counts, nil) {
		list = append(list, describeDrives(counts[what], what))
	}
	return cmp.Or(strings.Join(list, ", "), "0")
}
