"""What the interfaces share: submitting and viewing jobs, and who may do so."""
