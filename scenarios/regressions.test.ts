import { test } from 'vitest'
import { checkRegression, regressionFiles } from '../world/explore/regression.ts'

test.each(regressionFiles('regressions'))('%s', checkRegression)
