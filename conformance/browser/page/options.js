// Set by Python before any script loads: { packages, now }.
export const options = window.__conformanceOptions
