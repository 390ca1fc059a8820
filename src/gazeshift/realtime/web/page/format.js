// Numbers as the page words them.

export const date = (unixS) => new Date(1000 * unixS).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const duration = (seconds) => (seconds < 100 ? `${seconds.toFixed(0)} s` : `${(seconds / 60).toFixed(0)} min`);

export const size = (bytes) => (bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`);

export function error({ error_deg, is_approximate, error_is_expected, webcam_error_cm }) {
  if (error_deg === null) return "not calibrated";
  if (webcam_error_cm) return `${error_deg.toFixed(2)}° (${webcam_error_cm.toFixed(1)} cm at a webcam)`;
  if (is_approximate) return "approximate";
  return error_is_expected ? `${error_deg.toFixed(1)}° (expected, not measured)` : `${error_deg.toFixed(2)}°`;
}

/** A profile that the page did not fit does not say which model it holds. */
export const model = (profile) => profile.model ?? "not noted";
