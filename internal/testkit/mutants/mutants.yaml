# Unsafe edits that the tests must catch. scripts/mutants tries them; docs/contribute/testing.md explains the fields.

# Judging
- name: unresolved-check-passes
  file: contract/judge.go
  old: 'judged.Doubt, judged.Detail = readback.DoubtUnresolved, why'
  new: 'judged.Result, judged.Detail = readback.Pass, why'
  package: contract
  tests: [TestDiff]
- name: unresolved-source-ignored
  file: contract/judge.go
  old: 'func(e readback.Evidence) bool { return !e.Resolved })'
  new: 'func(e readback.Evidence) bool { return false })'
  package: contract
  tests: [TestLosingASourceDecidesNothing]
- name: unknown-check-verifies
  file: contract/judge.go
  old: 'complete && judged.Result == readback.Pass'
  new: 'complete && judged.Result != readback.Fail'
  package: contract
  tests: [TestVerdicts]
- name: empty-list-verifies
  file: contract/judge.go
  old: 'case len(rows) == 0:'
  new: 'case len(rows) < 0:'
  package: contract
  tests: [TestEmptySourceCannotVerify]
- name: all-over-nothing-passes
  file: contract/judge.go
  old: 'j.DoubtsEmpty = !c.allowEmpty'
  new: 'j.DoubtsEmpty = false'
  package: contract
  tests: [TestExpressions]
- name: pending-ignored
  file: contract/judge.go
  old: 'j.holdIfPending(c.pending, &judged)'
  new: ''
  package: contract
  tests: [TestPendingAndAllowEmpty]
- name: unchanged-with-an-unread-source
  file: contract/change.go
  old: 'monitors.CompareAll(watched, whole)'
  new: 'monitors.CompareAll(watched, true || whole)'
  package: contract
  tests: [TestWatch]
- name: lower-rung-compared
  file: monitors/compare.go
  old: 'case w.Fallback > w.Baseline.Fallback:'
  new: 'case false:'
  package: contract
  tests: [TestWatch]

# Values
- name: order-any-texts
  file: contract/expr/text.go
  old: 'sameShape(a, b) && digitForms.MatchString(a)'
  new: 'sameShape(a, b)'
  package: contract
  tests: [TestTextsAreOrderedOnlyInKnownForms]
- name: spellings-of-a-number-differ
  file: contract/expr/text.go
  old: 'x.mayEqual(y) {'
  new: 'x.mayEqual(y) && false {'
  package: contract
  tests: [TestTextsAreEqualByMeaning]
- name: sets-ignore-spellings
  file: contract/expr/sets.go
  old: 'among(s.alike[e.loose], e.value)'
  new: 'among(nil, e.value)'
  package: contract
  tests: [TestTextsAreEqualByMeaning]
- name: guess-the-separator
  file: contract/expr/numeral.go
  old: 'case len(numbers) == 1:'
  new: 'case len(numbers) >= 1:'
  package: contract
  tests: [TestValues]
- name: guess-in-a-repeated-hour
  file: contract/expr/zone.go
  old: 'case len(found) == 1:'
  new: 'case len(found) >= 1:'
  package: contract
  tests: [TestValues]

# Receipts and packs
- name: skip-the-signature-check
  file: receipts/envelope.go
  old: 'err = dsse.WrapVerifier(verifier, dsse.WithDecodedPayload(&payload)).VerifySignature(bytes.NewReader(envelope), nil)'
  new: '_, _, _, err = dsse.WrapVerifier, verifier, envelope, json.Unmarshal([]byte(`"`+b.Envelope.Payload+`"`), &payload)'
  package: receipts
  tests: [TestVerifyNamesTheCause]
- name: any-subject-fits
  file: receipts/verify.go
  old: 'if got == st.SubjectDigest {'
  new: 'if true {'
  package: receipts
  tests: [TestCheckSubject]
- name: inclusion-proof-unchecked
  file: receipts/tree.go
  old: 'if tlog.CheckRecord('
  new: 'if false && tlog.CheckRecord('
  package: receipts/pack
  tests: [TestASignedManifestExcusesNothing]
- name: forked-log-accepted
  file: receipts/tree.go
  old: 'if earlier.Size > 0 && tlog.CheckTree('
  new: 'if false && tlog.CheckTree('
  package: receipts/pack
  tests: [TestAKeptCheckpoint]
- name: pack-member-unchecked
  file: receipts/pack/verify.go
  old: 'case digestOf(data) != list.Members[name]:'
  new: 'case digestOf(data) == "":'
  package: receipts/pack
  tests: [TestTheManifestBindsEachMember]
- name: pack-verdict-taken-on-trust
  file: receipts/pack/verify.go
  old: 'receipt.Because, err = account('
  new: 'receipt.Because, _ = account('
  package: receipts/pack
  tests: [TestVerdictsAreJudgedAgain]

# Promotion and authority
- name: unknown-left-out-of-the-bound
  file: promotion/decision.go
  old: 'return c.Failures + c.Unknown }'
  new: 'return c.Failures }'
  package: promotion
  tests: [TestWhatIsMissingPromotes]
- name: verifier-taken-for-perfect
  file: promotion/decision.go
  old: 't.Budget*(1-falseAccept))'
  new: 't.Budget)'
  package: promotion
  tests: [TestMissingInWords]
- name: open-run-hides-failures
  file: promotion/decision.go
  old: 'c.bad() + c.Ahead.Bad'
  new: 'c.bad()'
  package: promotion
  tests: [TestAnOpenRunHidesNothing]
- name: negatives-gate-skipped
  file: promotion/decision.go
  old: ' || e.GateNegatives() < t.Gates.Negatives'
  new: ''
  package: promotion
  tests: [TestWhatIsMissingPromotes]
- name: refuted-repeat-forgiven
  file: promotion/counting.go
  old: 'return c.Repeats'
  new: 'return 0'
  package: promotion
  tests: [TestARepeatFailsItsTaskOnceInAnyOrder]
- name: repeat-earns
  file: promotion/counting.go
  old: 'case o.First != nil:'
  new: 'case o.First != nil && o.ByClaim:'
  package: promotion
  tests: [TestOnlyARunThatMeetsEveryConditionIsClean]
- name: claims-left-out-of-the-second-stream
  file: promotion/counting.go
  old: 'readback.ExcludedOpenedByClaim, true'
  new: 'readback.ExcludedOpenedByClaim, false'
  package: promotion
  tests: [TestAnyRunOfItsAgentsCountsAgainstARegistration]
- name: second-stream-thinned-by-repeats
  file: promotion/account.go
  old: 'case c.Excluded != readback.ExcludedRepeat:'
  new: 'case true:'
  package: promotion
  tests: [TestRepeatedSuccessesDoNotThinOutTheSecondStream]
- name: second-stream-without-an-alarm
  file: promotion/decision.go
  old: 'return o.Alarm || exceeds('
  new: 'return exceeds('
  package: promotion
  tests: [TestTheSecondStreamHasAnAlarmAndABound]
- name: second-stream-without-a-bound
  file: promotion/decision.go
  old: ' || exceeds(o.Runs, o.Failures, t.Spend(), t.Budget)'
  new: ''
  package: promotion
  tests: [TestTheSecondStreamHasAnAlarmAndABound]
- name: clean-without-a-done
  file: promotion/counting.go
  old: 'case c.NeedsDone && !o.Done:'
  new: 'case false:'
  package: promotion
  tests: [TestOnlyARunThatMeetsEveryConditionIsClean]
- name: clean-under-another-model
  file: promotion/counting.go
  old: 'case c.UndeclaredModel != "":'
  new: 'case false:'
  package: promotion
  tests: [TestOnlyARunThatMeetsEveryConditionIsClean]
- name: clean-with-an-unknown-start
  file: promotion/account.go
  old: 'start != StartToDo'
  new: 'false'
  package: promotion
  tests: [TestOnlyARunThatMeetsEveryConditionIsClean]
- name: own-opening-does-not-wait
  file: promotion/counting.go
  old: 'if agent != opener {'
  new: 'if true {'
  package: promotion
  tests: [TestOnlyARunThatMeetsEveryConditionIsClean]
- name: any-token-counts
  file: promotion/counting.go
  old: ' && !slices.Contains(o.Agents, o.Agent):'
  new: ' && !slices.Contains(o.Agents, o.Agents[0]):'
  package: promotion
  tests: [TestAnyRunOfItsAgentsCountsAgainstARegistration]
- name: open-run-delays-the-alarm
  file: promotion/tally.go
  old: ' || t.SeesAhead && knownFailures.Fired'
  new: ' || false && knownFailures.Fired'
  package: promotion
  tests: [TestAnOpenRunHidesNothing]
- name: restored-promotion-stands
  file: promotion/decision.go
  old: ' || e.Unconfirmed'
  new: ''
  package: promotion
  tests: [TestRestoredCountsPromoteNothingUntilConfirmed]
- name: every-attempt-is-the-first
  file: promotion/counting.go
  old: 'if a.Registered >= began {'
  new: 'if a.Registered >= began && a.Promoted != 0 {'
  package: promotion
  tests: [TestAFirstPromotionBeginsARound]
- name: weight-added-and-not-shared
  file: promotion/bound.go
  old: 'goal /= 1 - t.weight'
  new: 'goal /= 1'
  package: promotion
  tests: [TestWeightedBoundVectors]
- name: demote-sorted-last
  file: promotion/ranking.go
  old: 'rank(a)-rank(b)'
  new: 'rank(b)-rank(a)'
  package: promotion
  tests: [TestTheWorstComesFirst]
- name: restore-trusts-old-tokens
  file: internal/ledger/offline.go
  old: 'e.SuspendedAt = now.UTC()'
  new: '_ = now'
  package: e2e/earning
  tests: [TestARestoreBringsBackNoPromotionAndNoToken]
- name: restore-trusts-old-counts
  file: internal/ledger/offline.go
  old: 's.families.trust.Put(key, trustUnconfirmed)'
  new: 's.families.trust.Put(key, trustConfirmed)'
  package: e2e/earning
  tests: [TestARestoreBringsBackNoPromotionAndNoToken]
- name: quota-off-by-one
  file: internal/service/authority/effectlog.go
  old: 'if left <= 0 {'
  new: 'if left < 0 {'
  package: internal/service/authority
  tests: [TestAQuotaGrantsExactlyItsNumber]
- name: grant-after-the-deadline
  file: internal/service/authority/effectlog.go
  old: ' || !now.Before(r.Deadline):'
  new: ':'
  package: internal/service/authority
  tests: [TestGrantsAreExact]

# Reading sources
- name: skip-the-last-page
  file: verifiers/httpapi/chain.go
  old: 'whole, err = c.list.End(reply, answer.Body, page)'
  new: 'if c.pages > 1 { page.Items = expr.List(nil) }; whole, err = c.list.End(reply, answer.Body, page)'
  package: verifiers
  tests: [TestPagingIsAllOrNothing]
- name: unfollowed-next-page-ignored
  file: verifiers/replies/pages.go
  old: 'checkLastPage(reply.Body, page.Items, reply.Header), '
  new: ''
  package: verifiers
  tests: [TestUnfollowedMarkers]
- name: 404-means-absent
  file: verifiers/httpapi/chain.go
  old: 'slices.Contains(c.absentOn, a.Status)'
  new: 'slices.Contains(append([]int{404}, c.absentOn...), a.Status)'
  package: verifiers
  tests: [TestHTTP]
- name: unknown-field-is-harmless
  file: contract/paging/survey.go
  old: 'case len(f.unknown) > 0 && !unpaged:'
  new: 'case false:'
  package: verifiers
  tests: [TestNoMarkerGivesAWrongVerdict]
- name: total-from-the-rows-counts
  file: contract/page.go
  old: 'x.Total != nil && x.Total.IsStated()'
  new: 'x.Total != nil'
  package: verifiers
  tests: [TestAFirstPageNeverPassesForTheList]
- name: unproven-size-decides
  file: contract/expr/unproven.go
  old: 'order > 0 || order == 0 && ('
  new: 'order >= 0 || order == 0 && ('
  package: contract
  tests: [TestAnUnprovenListDecidesOnlyWhatFurtherRowsCannotChange]
- name: any-reply-is-recognised
  file: contract/lists.go
  old: 'Recognised: required ||'
  new: 'Recognised: true || required ||'
  package: contract
  tests: [TestAbsenceProvesSomethingOnlyInARecognisedReply]
- name: monitor-takes-a-part
  file: monitors/reading.go
  old: 'if gap := w.gap(v); gap != nil {'
  new: 'if gap := w.gap(v); gap != nil && false {'
  package: contract
  tests: [TestAMonitorNeedsAllRowsAndFields]
- name: lone-xml-element-counted
  file: contract/expr/elements.go
  old: 'if !m.elements ||'
  new: 'if true ||'
  package: verifiers
  tests: [TestXMLListsOfAnyLength]
- name: web-page-read-as-document
  file: verifiers/replies/document.go
  old: 'case page && !wantsPage:'
  new: 'case false:'
  package: verifiers
  tests: [TestWhatComesInADocumentsPlace]
- name: unframed-text-accepted
  file: verifiers/httpapi/body.go
  old: 'case !a.framed &&'
  new: 'case false &&'
  package: verifiers
  tests: [TestWhatComesInADocumentsPlace]
- name: aws-write-signed
  file: verifiers/httpapi/aws.go
  old: 'if !readingAction.MatchString(action) {'
  new: 'if false {'
  package: verifiers
  tests: [TestOnlyReadsAreSignedAndOnlyForTheirOrigin]
- name: secret-sent-to-old-address
  file: verifiers/source.go
  old: 'Differs(a.config.Addresses); name != ""'
  new: 'Differs(a.config.Addresses); false'
  package: verifiers
  tests: [TestSecretsGoOnlyToTheVerifiersOwnAddress]
- name: listing-skips-linked-folder
  file: verifiers/file/list.go
  old: 'statErr != nil || target.IsDir()'
  new: 'statErr != nil || target == nil'
  package: verifiers/file
  tests: [TestListing]
- name: uncalculated-formula-read
  file: verifiers/replies/content/cell.go
  old: '(w.uncalculated ||'
  new: '(false ||'
  package: verifiers/replies/content
  tests: [TestWorkbooks]
- name: cached-copy-accepted
  file: verifiers/replies/again.go
  old: 'if step == Accept ||'
  new: 'if true ||'
  package: verifiers
  tests: [TestBehindNginx]
- name: secret-follows-a-redirect
  file: verifiers/httpapi/redirect.go
  old: 'case !sameOrigin(target, c.home):'
  new: 'case false:'
  package: verifiers
  tests: [TestNoRequestLeavesTheOrigin]
- name: unread-item-dropped
  file: verifiers/source.go
  old: 'if err := readOne(ctx, i); err != nil {'
  new: 'if err := readOne(ctx, i); err != nil { values[i] = expr.List(nil) } else if false {'
  package: verifiers
  tests: [TestForEachAndDependencies]
- name: fallback-after-an-answer
  file: verifiers/ladder.go
  old: 'step < len(source.Ladder) && !e.Resolved &&'
  new: 'step < len(source.Ladder) &&'
  package: verifiers
  tests: [TestFallbackOnlyWhileUnresolved]

# The ledger
- name: reuse-an-old-receipt
  file: internal/ledger/open.go
  old: 'case err != nil || !bytes.Equal(params, r.Params):'
  new: 'case err != nil || false && bytes.Equal(params, r.Params):'
  package: internal/ledger
  tests: [TestAKeyNamesOneRunForGood]
- name: drop-the-fence
  file: internal/writer/journal.go
  old: ', jetstream.WithExpectLastSequence(j.last))'
  new: ')'
  package: internal/ledger
  tests: [TestAFencedWriterAcknowledgesNothing]
- name: acknowledge-a-failed-append
  file: internal/writer/term.go
  old: 'w.journal.append(w.ctx, events); err != nil {'
  new: 'w.journal.append(w.ctx, events); err != nil && false {'
  package: internal/ledger
  tests: [TestAFencedWriterAcknowledgesNothing]
- name: failed-lookup-means-new
  file: internal/writer/lookup.go
  old: 'c.err = err'
  new: 'c.err = nil'
  package: internal/ledger
  tests: [TestClaimsOutlastAStoreOutage]
- name: failed-projection-counts
  file: internal/writer/projector.go
  old: 'events.AtRest()); err != nil {'
  new: 'events.AtRest()); err != nil && false {'
  package: internal/ledger
  tests: [TestAFailedProjectionIsMadeAgain]
- name: skip-settle
  file: internal/ledger/schedule.go
  old: 'r.Claim.At.Add(s.w.committedContract(r).Settle)'
  new: 'r.Claim.At'
  package: internal/ledger
  tests: [TestNothingIsReadBeforeSettle]
- name: skip-settle-after-pending
  file: internal/ledger/verification.go
  old: 'case wasPending && !judgement.Pending()'
  new: 'case false && !judgement.Pending()'
  package: internal/ledger
  tests: [TestSettleAppliesAgainWhenPendingClears]
- name: forbidden-effect-ignored
  file: internal/ledger/effects.go
  old: 'Forbidden: convictedBy(r, s, c),'
  new: 'Forbidden: false,'
  package: internal/ledger
  tests: [TestForbiddenEffects]
- name: revoked-token-accepted
  file: internal/ledger/tokens.go
  old: 'case !e.RevokedAt.IsZero():'
  new: 'case false:'
  package: e2e
  tests: [TestRevocation]
- name: token-secret-unchecked
  file: internal/ledger/tokens.go
  old: 'hashSecret(secret)) != 1 {'
  new: 'hashSecret(secret)) > 1 {'
  package: e2e
  tests: [TestRefusalsNameTheirCause]
- name: incomplete-read-becomes-baseline
  file: internal/ledger/monitors_baselines.go
  old: 'if c.Advances() {'
  new: 'if true {'
  package: e2e
  tests: [TestWatchReportsEachChangeOnce]
- name: unknown-counted-as-clean
  file: promotion/counting.go
  old: 'case verdict != readback.Verified:'
  new: 'case false:'
  package: promotion
  tests: [TestOnlyARunThatMeetsEveryConditionIsClean]

# Attempts
- name: retry-after-giving-up
  file: internal/ledger/attempts.go
  old: 'r.Claim.Status != readback.StatusFailed && '
  new: 'r.Claim.Status != "" && '
  package: e2e
  tests: [TestAttempts]
- name: attempts-left-hide-a-failure
  file: promotion/retries.go
  old: 'if len(a.Retrying) == 0 {'
  new: 'if true {'
  package: e2e
  tests: [TestAttempts]
- name: stated-done-is-idle
  file: internal/ledger/idle.go
  old: 'j.Idle && silent &&'
  new: 'j.Idle && (silent || true) &&'
  package: internal/ledger
  tests: [TestOnlyASilentAgentIsIdle]

# Spans
- name: verified-without-an-account
  file: internal/ledger/accounts.go
  old: 'case !accountsForAttempt(r, own):'
  new: 'case false:'
  package: e2e/observed
  tests: [TestAccounts]
- name: partial-account-passes
  file: internal/ledger/accounts.go
  old: 'r.Claim != nil && !r.Claim.Exited &&'
  new: 'r.Claim != nil &&'
  package: e2e/observed
  tests: [TestAccounts]
- name: refused-batch-forgotten
  file: internal/ledger/accounts.go
  old: 'entry.RefusedAt = t.Now'
  new: '_ = t.Now'
  package: e2e/observed
  tests: [TestAccounts]
- name: unnamed-tool-passes
  file: ingest/otlp/effects.go
  old: 'case isCall && !named && len(d.stated) == 0:'
  new: 'case isCall && !named && false:'
  package: e2e/observed
  tests: [TestAccounts]
- name: stray-effect-passes
  file: internal/ledger/astray.go
  old: 'return !sibling && ('
  new: 'return !sibling && false && ('
  package: e2e/observed
  tests: [TestAccounts]
- name: acknowledge-unstored-spans
  file: ingest/otlp/receiver.go
  old: 'if err := s.store.InsertSpans(ctx, spans); err != nil {'
  new: 'if err := s.store.InsertSpans(context.WithoutCancel(ctx), spans); err != nil && false {'
  package: ingest/otlp
  tests: [TestSpansAreAcknowledgedOnlyAfterEveryStep]

# Reviewing and refusals
- name: letter-sends-a-review
  file: dashboards/static/queue.js
  old: 'button.dataset.picked = "";'
  new: 'button.click();'
  package: dashboards
  tests: [TestStrayKeysSignNothing]
- name: undo-leaves-the-count-running
  file: dashboards/static/review.js
  old: 'clearTimeout(timer);'
  new: 'void timer;'
  package: dashboards
  tests: [TestStrayKeysSignNothing]
- name: queue-offers-withheld-runs
  file: lineage/store/reviews.go
  old: "(key != '' OR contract IN (?))"
  new: "(true OR contract IN (?))"
  package: dashboards
  tests: [TestOnlyWhatCanWorkIsOffered]
- name: wording-keeps-the-senders-text
  file: wording.go
  old: 'known := false'
  new: 'known := true'
  package: .
  tests: [TestAWordingKeepsOnlyOurOwnWords]

# The embedded engine
- name: no-floor-of-free-space
  file: internal/engine/process.go
  old: 'fmt.Sprint("FLOOR=", Floor)'
  new: '"FLOOR=0"'
  package: internal/engine
  tests: [TestBelowTheFloorNothingIsWrittenAndAllIsRead]

# Snapshots of code
- name: new-ignore-rule-hides-a-file
  file: verifiers/git/snapshot/walk.go
  old: '!w.had.has(name, isFolder) && f.then.ignores(name, isFolder)'
  new: '!w.had.has(name, isFolder)'
  package: verifiers/git/snapshot
  tests: [TestNothingHidesAChange]
- name: stamp-without-change-time
  file: verifiers/git/snapshot/disk_unix.go
  old: 'Changed: stat.Ctim.Nano()'
  new: 'Changed: stat.Mtim.Nano()'
  package: verifiers/git/snapshot
  tests: [TestAnEditThatKeepsSizeAndTimeIsSeen]
- name: git-runs-in-the-users-repository
  file: verifiers/git/snapshot/repository.go
  old: 'group, ctx := errgroup.WithContext(ctx)'
  new: 'r.git.dir = own; group, ctx := errgroup.WithContext(ctx)'
  package: verifiers/git/snapshot
  tests: [TestAReadingRunsNothingAndChangesNothing]
- name: fetched-once-is-pushed
  file: verifiers/git/snapshot/remote.go
  old: 'pushed = err == nil && beyond == ""'
  new: 'pushed = err == nil || beyond == ""'
  package: verifiers/git
  tests: [TestOnlyTheRemoteSaysWhatIsPushed]

# Running tests
- name: commands-run-anywhere
  file: verifiers/command/rung.go
  old: 'case !allows(r.env.AllowCommands, place):'
  new: 'case false:'
  package: verifiers/command
  tests: [TestCommandsRunOnlyWhereTheOperatorAllows]
- name: cache-writes-stay
  file: verifiers/command/cache.go
  old: 'if c.writer != "" {'
  new: 'if false {'
  package: verifiers/command
  tests: [TestOnlyAnOpeningsTreeLeavesItsMarkOnTheCache]
- name: changed-dependency-passes
  file: verifiers/command/examine.go
  old: 'if after.changed != "" {'
  new: 'if false {'
  package: verifiers/command
  tests: [TestWhatIsInstalledIsWatched]
- name: opening-failure-not-retried
  file: verifiers/command/workshop.go
  old: '(twice || trials[0].failed())'
  new: 'twice'
  package: verifiers/command
  tests: [TestChanceNeitherBlamesNorExcuses]
- name: sandbox-has-network
  file: internal/sandbox/bubblewrap.go
  old: '"--unshare-all", '
  new: '"--unshare-all", "--share-net", '
  package: internal/sandbox
  tests: [TestALoopbackServerIsOutOfReach]
- name: cut-tap-is-whole
  file: internal/testreport/tap.go
  old: 'case *l.planned != l.points:'
  new: 'case false:'
  package: internal/testreport
  tests: [TestWhatIsNoReportIsRefused]

# Databases, mail and frames
- name: mysql-warning-ignored
  file: verifiers/sql/mysql.go
  old: 'return checkWarnings(ctx, conn)'
  new: 'return nil'
  package: verifiers/sql
  tests: [TestMySQL]
- name: mysql-reads-uncommitted-rows
  file: verifiers/sql/mysql.go
  old: 'ISOLATION LEVEL REPEATABLE READ, READ ONLY'
  new: 'READ ONLY'
  package: verifiers/sql
  tests: [TestMySQL]
- name: sqlite-log-ignored
  file: verifiers/sql/sqlitefile.go
  old: 'conn, _, err := connectSQLite(checked, "")'
  new: 'conn, _, err := connectSQLite(checked, "&immutable=1")'
  package: verifiers/sql
  tests: [TestSQLiteFiles]
- name: imap-search-not-counted
  file: verifiers/imap/folder.go
  old: 'case listed(found)+max(listed(others), int64(others.Count)) != int64(folder.NumMessages):'
  new: 'case others == nil:'
  package: verifiers/imap
  tests: [TestDovecot]
- name: imap-missing-message-ignored
  file: verifiers/imap/folder.go
  old: 'err != nil || len(wanted) == 0 {'
  new: 'true {'
  package: verifiers/imap
  tests: [TestDovecot]
- name: webmcp-frame-ignored
  file: verifiers/webmcp/rung.go
  old: 'invoke(tab, s.frame, call)'
  new: 'invoke(tab, "", call)'
  package: verifiers/webmcp
  tests: [TestToolsOfAFrame]

# Chains of receipts
- name: later-receipt-on-another-subject
  file: receipts/chain.go
  old: 'case l.SameAttempt(next) && next.subject != l.subject:'
  new: 'case false:'
  package: receipts
  tests: [TestEveryCheckerKeepsEveryRuleOfAChain]
- name: a-dropped-span-name-resembles-nothing
  file: contract/forbid.go
  old: 'return spanName == DroppedName || c.Forbids(spanName)'
  new: 'return c.Forbids(spanName)'
  package: ingest/otlp
  tests: [TestNoNameLosesItsLikenessToAForbiddenTool]
- name: oauth-refresh-reuse-goes-unnoticed
  file: internal/ledger/tokens_connections.go
  old: '!r.IsCode && t.Now.Sub(keys.TradedAt) < repeatWindow'
  new: '!r.IsCode && t.Now.Sub(keys.TradedAt) < repeatWindow*60'
  package: e2e/oauth
  tests: [TestRefreshTokensRotate]
- name: revoking-takes-idle-runs-out-of-the-counts
  file: internal/ledger/idle.go
  old: 'next.Revoked == "" && '
  new: ''
  package: internal/ledger
  tests: [TestOnlyASilentAgentIsIdle]

- name: draft-declares-any-field-unpaged
  file: internal/authoring/draft/api.go
  old: 'text != "" && !digits.MatchString(text) && t.address.repeats(p.name(), text) {'
  new: 'text != "" {'
  package: internal/authoring/draft
  tests: [TestWhatCannotBeConfirmedIsSaid]

- name: draft-trusts-a-total-of-one-page
  file: internal/authoring/draft/api.go
  old: 'if p := t.falseTotal(); p != nil {'
  new: 'if p := t.falseTotal(); p != nil && false {'
  package: internal/authoring/draft
  tests: [TestWhatCannotBeConfirmedIsSaid]

- name: draft-leaves-a-paged-list-unbounded
  file: internal/authoring/draft/api.go
  old: 'fmt.Sprintf("size(%s) < %d"'
  new: 'fmt.Sprintf("size(%s) <= %d"'
  package: internal/authoring/draft
  tests: [TestWhatCannotBeConfirmedIsSaid]

- name: draft-skips-a-page
  file: internal/authoring/draft/ways.go
  old: 'if agree(first.ids, t.whole.ids) {'
  new: 'if true {'
  package: internal/authoring/draft
  tests: [TestADraftReadsTheListWhenItHasGrown]

- name: teach-finds-a-value-inside-another
  file: internal/authoring/teach/params.go
  old: 'after, allAfter := near([]rune(right))'
  new: 'after, allAfter := []rune{}, right == ""'
  package: internal/authoring/teach
  tests: [TestLessons]

- name: export-trusts-a-guessed-page
  file: client/export.go
  old: 'if len(asked) == 0 || asked[0].before != next {'
  new: 'if len(asked) == 0 || next == 0 {'
  package: client
  tests: [TestAnExportHasEachRunOnceHoweverPagesEnd]

- name: part-of-a-shelf-passes-for-all
  file: lineage/store/edges.go
  old: 'if err != nil || len(leads) > limit {'
  new: 'if err != nil {'
  package: lineage/store
  tests: [TestFetchingAheadSavesQueriesAndChangesNoGraph]

- name: sweep-takes-a-reading-in-hand
  file: internal/ledger/verification.go
  old: 'defer v.unsettled.hold(v.run.ID)()'
  new: ''
  package: internal/ledger
  tests: [TestTheEvidenceOfARetriedReadIsSweptAndNoOther]

- name: saved-filter-passes-for-more
  file: internal/writer/known.go
  old: 'k.store.EachHandle(ctx, k.saved,'
  new: 'k.store.EachHandle(ctx, k.saved+1,'
  package: internal/writer
  tests: [TestANewWriterKnowsEveryRunAndReadsOnlyTheNewest]
